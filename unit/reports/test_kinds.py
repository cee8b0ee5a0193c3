"""Every finding that the code can make has its words, and gives the facts that those need."""

import ast

import pytest
from jinja2 import meta, nodes

from graphgate.reports import phrases
from graphgate.steps.step import HELD
from graphgate.store.result import Finding
from reports.finding_calls import Source, of_graphgate

GIVEN_BY_THE_REPORTS = {"calibrate": "a command"}


class AnyFact(float):
    """Stands in for a number, a text, an empty list or a record, so that any template renders."""

    def __getitem__(self, key):
        return self

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __iter__(self):
        return iter(())

    def __len__(self):
        return 0

    def items(self):
        return ()


@pytest.fixture(scope="module")
def calls():
    """The calls that make a finding with words. HELD never reaches a report."""
    return [call for call in of_graphgate().finding_calls() if call.kinds != {HELD.kind}]


def needed_facts(kind):
    """Return the facts that a kind's templates use, but for those that they can do without."""
    needed = set()
    for template in phrases.table()[kind].values():
        tree = phrases.TEMPLATES.parse(template)
        optional = set()
        for guard in tree.find_all((nodes.Test, nodes.Filter)):
            if guard.name in ("defined", "default") and isinstance(guard.node, nodes.Name):
                optional.add(guard.node.name)
        needed |= meta.find_undeclared_variables(tree) - optional
    return needed - GIVEN_BY_THE_REPORTS.keys()


def faults_of(calls):
    """Say what would go wrong in the reports, for each of these calls that has a fault."""
    faults = []
    for call in calls:
        if not call.kinds:
            faults.append(f"{call.place}: write its kind as a string literal")
        for kind in sorted(call.kinds):
            if kind not in phrases.table():
                faults.append(f"{call.place}: reports/findings/ has no `{kind}`")
                continue
            for fact in sorted(needed_facts(kind) - call.facts):
                faults.append(f"{call.place}: `{kind}` needs the fact `{fact}`")
    return faults


def test_every_finding_has_its_words_and_the_facts_that_they_need(calls):
    assert faults_of(calls) == []


@pytest.mark.parametrize(
    ("code", "fault"),
    [
        ("finding('error', 'file_lots', file='x')", "reports/findings/ has no `file_lots`"),
        ("finding('error', 'lines_lost', file='x')", "`lines_lost` needs the fact `count`"),
        ("Finding(kind='file_lost', facts={'fiel': 1})", "`file_lost` needs the fact `file`"),
        ("a = {'file': 1}; finding('', 'lines_lost', **a)", "`lines_lost` needs the fact `count`"),
        ("finding('error', f'lost_{what}')", "write its kind as a string literal"),
    ],
)
def test_a_slip_in_a_kind_or_a_fact_is_found(code, fault):
    assert faults_of(Source({"step.py": code}).finding_calls()) == [f"step.py:1: {fault}"]


def test_no_words_are_left_over(calls):
    kinds = set()
    for call in calls:
        kinds |= call.kinds
    assert phrases.table().keys() - kinds == set()


@pytest.mark.parametrize("value", [0, 2])
def test_every_finding_renders(calls, value):
    for call in calls:
        for kind in call.kinds:
            facts = dict.fromkeys(call.facts, AnyFact(value))
            if "total" in facts:  # it is divided by
                facts["total"] = 2
            found = Finding(verdict="fail", kind=kind, facts=facts)
            said = []
            for phrase in ("what", "detail", "next", "reach"):
                said.append(phrases.part(found, phrase, **GIVEN_BY_THE_REPORTS))
            assert any(said), kind


def test_no_entry_has_a_phrase_that_is_never_read():
    for kind, entry in phrases.table().items():
        assert entry.keys() <= {"what", "detail", "next", "reach"}, kind


def test_the_kinds_that_the_reports_pick_out_exist():
    source = of_graphgate()
    named = set()
    for node in source.nodes:
        if not (isinstance(node, ast.Compare) and node.file.startswith("reports/")):
            continue
        if ast.unparse(node.left).endswith(".kind"):
            named |= source.strings(node.comparators[0])
    assert "no_worse" in named
    assert named - phrases.table().keys() == set()
