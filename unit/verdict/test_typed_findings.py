"""No verdict depends on words: a side's label, a finding's facts, or the name of its kind."""

import ast

import pytest

from graphgate import verdict
from graphgate.reports import phrases
from graphgate.store.result import Finding, ProbeRequest
from graphgate.store.sides import Side
from made_runs import answers, as_oracle, headroom, likelihoods, make, probe, reference, sweep
from reports.finding_calls import Source, of_graphgate, place_of

LABELS = ("label", "against", "probes_against")  # the fields that hold one


def words_read_in(source):
    """Return each place outside reports/ that depends on what is only there to be printed."""
    places = []
    for node in source.nodes:
        if not isinstance(node, ast.Attribute) or node.file.startswith("reports/"):
            continue
        if reads_facts(node) or compares_a_label(node) or names_a_kind(node, source):
            places.append(f"{place_of(node)}: {ast.unparse(node.parent)}")
    return places


def reads_facts(attribute):
    is_called = isinstance(attribute.parent, ast.Call) and attribute.parent.func is attribute
    return attribute.attr == "facts" and not is_called


def compares_a_label(attribute):
    if attribute.attr not in LABELS:
        return False
    parent = attribute.parent
    if isinstance(parent, ast.Tuple):  # as a part of a key
        attribute = parent
        parent = parent.parent
    if isinstance(parent, ast.Subscript):
        return parent.slice is attribute
    return isinstance(parent, ast.Compare) and not isinstance(parent.ops[0], ast.Is | ast.IsNot)


def names_a_kind(attribute, source):
    """Say whether a `kind` is compared with the name of one. Two findings' may be compared."""
    parent = attribute.parent
    if attribute.attr != "kind" or not isinstance(parent, ast.Compare):
        return False
    for operand in (parent.left, *parent.comparators):
        if (
            not isinstance(operand, ast.Attribute)
            and source.strings(operand) & phrases.table().keys()
        ):
            return True
    return False


def test_only_the_reports_read_words():
    assert words_read_in(of_graphgate()) == []


@pytest.mark.parametrize(
    "code",
    [
        "found.facts.get('against')",
        "side.label == blamed",
        "cache[side.label]",
        "families[name, comparison.against]",
        "found.kind == 'fails_alike'",
        "LOST = ('unfinished', 'no_state'); found.kind in LOST",
    ],
)
def test_code_that_reads_words_is_found(code):
    assert len(words_read_in(Source({"verdict/new.py": code}))) == 1


def rename_baseline(folder, name):
    """Give the baseline of a made run, and of its other build, another name than `base`."""
    for run in (folder, folder.against):
        if run.holds_a_run:
            manifest = run.path / "run.json"
            manifest.write_text(manifest.read_text().replace('"base"', f'"{name}"'))
            (run.path / "variants/base").rename(run.path / "variants" / name)
    return folder


def outcome(folder):
    """Return what was decided about the variant `v`, with the figures that it rests on."""
    variant = verdict.judge(folder).variants["v"]
    decided = [variant.verdict, variant.origin]
    for check in variant.all_checks():
        decided.append([(found.verdict, found.kind, found.side) for found in check.findings])
    for scored in variant.evals.values():
        decided.append([comparison.difference for comparison in scored.comparisons()])
    return decided


HEALTHY = probe("image")
DRIFTING = probe("image", drift=2)
# Each has the variants, the other sides, and the verdict and origin of `v`.
RUNS = {
    "worse than the reference alone": (
        {"base": answers(150, 200), "v": answers(150, 200)},
        {"reference": reference(190, 200), "threshold": None},
        ["fail", None],
    ),
    "worse than the other build alone": (
        {"base": answers(150, 200), "v": answers(150, 200)},
        {"other_build": {"base": answers(150, 200), "v": answers(190, 200)}, "threshold": None},
        ["fail", "brought"],
    ),
    "unlike the baseline on both builds": (
        {"base": HEALTHY, "v": DRIFTING},
        {"other_build": {"base": HEALTHY, "v": DRIFTING}},
        ["fail", "inherited"],
    ),
    "unlike the oracle alone": (
        {"base": DRIFTING, "v": DRIFTING},
        {"oracle": as_oracle(HEALTHY)},
        ["fail", None],
    ),
}


EACH_RUN = pytest.mark.parametrize(("variants", "sides", "expected"), RUNS.values(), ids=RUNS)


@EACH_RUN
def test_a_baseline_named_like_the_oracle_changes_nothing(tmp_path, variants, sides, expected):
    usual = outcome(make(tmp_path / "usual", variants, **sides))
    renamed = rename_baseline(make(tmp_path / "renamed", variants, **sides), "transformers")
    assert usual[:2] == expected
    assert outcome(renamed) == usual


@EACH_RUN
@pytest.mark.parametrize("label", ["the reference", "v on main"])
def test_one_label_for_all_sides_changes_nothing(
    tmp_path, monkeypatch, label, variants, sides, expected
):
    """A variant's name can't have a space today, but the judge must not rely on that."""
    folder = make(tmp_path, variants, **sides)
    usual = outcome(folder)
    fixed_label = property(lambda side: label, lambda side, given: None)
    monkeypatch.setattr(Side, "label", fixed_label, raising=False)
    assert usual[:2] == expected
    assert outcome(folder) == usual


FAULT = Finding(
    verdict="fail",
    kind="drift",
    side="baseline",
    request=ProbeRequest(scene="a", case="images"),
    sizes=(2.0,),
    symptom=(8,),
)


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        ({}, True),
        ({"sizes": (2.02,)}, True),
        ({"facts": {"against": "another name"}}, True),
        ({"sizes": (2.1,)}, False),
        ({"sizes": (2.0, 0.6)}, False),
        ({"symptom": (9,)}, False),
        ({"kind": "misread"}, False),
        ({"verdict": "warn"}, False),
        ({"side": "oracle"}, False),
        ({"aspect": "other_text"}, False),
        ({"request": ProbeRequest(scene="a", case="text")}, False),
    ],
)
def test_what_makes_two_faults_the_same(change, is_same):
    assert FAULT.is_same_fault(FAULT.model_copy(update=change)) == is_same


def test_a_fault_that_does_not_say_what_it_measured_is_like_no_other():
    unmeasured = FAULT.model_copy(update={"sizes": (), "symptom": ()})
    assert not unmeasured.is_same_fault(unmeasured)


def cut_off(count):
    return answers(200, 200, finish_reason="length")[:count] + answers(200, 200)[count:]


# Each has the records of a healthy variant, of one with a fault, and of one with a worse fault.
FAULTS = {
    "under_threshold": (answers(100, 200), answers(100, 200), answers(99, 200)),
    "worse": (answers(200, 200), answers(170, 200), answers(169, 200)),
    "worse likelihoods": (likelihoods(0.8), likelihoods(0.6), likelihoods(0.55)),
    "over_limit": (answers(200, 200), cut_off(50), cut_off(51)),
    "margin_thin": (headroom(900), headroom(100), headroom(99)),
    "image_kills": (headroom(900), headroom(0, "out of memory"), headroom(0, "died")),
    "cliff": (sweep(900, 900, 900), sweep(900, 900, 400), sweep(900, 900, 300)),
    "sweep_stopped": (sweep(9, 9, 9), sweep(9, 9, stopped_at=4000), sweep(9, stopped_at=2000)),
    "drift": (HEALTHY, DRIFTING, probe("image", drift=2.2)),
}


@pytest.mark.parametrize(("healthy", "faulty", "worse"), FAULTS.values(), ids=FAULTS)
def test_a_fault_of_the_other_build_excuses_itself_and_no_worse(tmp_path, healthy, faulty, worse):
    def excuses(name, ours):
        main = {"base": healthy, "v": faulty}
        folder = make(tmp_path / name, {"base": healthy, "v": ours}, other_build=main)
        manifest = folder.manifest().model_copy(update={"only_the_change": True})
        variant = verdict.judge(folder, manifest).variants["v"]
        (check,) = variant.all_checks()
        return any(found.is_inherited for found in check.findings)

    assert excuses("same", faulty)
    assert not excuses("worse", worse)
