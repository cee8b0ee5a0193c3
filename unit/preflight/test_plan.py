"""A plan is complete when preflight returns it, and what is derived from it is consistent."""

import asyncio
import dataclasses
import pickle
from dataclasses import replace

import pytest

import wheels
from checkout import Checkout, suite
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner import inquiry
from graphgate.runner.progress import Progress
from graphgate.runner.run import Run
from graphgate.steps.probes import Probes
from graphgate.store.sides import resolve
from graphgate.suite.load import Variant


@pytest.fixture
def plan(project):
    """`other` has a model and an eval of its own. The unsent column gives the plan a note."""
    rows = [{"question": "Question 0: add one.", "answer": "#### 1", "hint": "one"}]
    gsm8k = {"data": project.rows("math.jsonl", rows), "threshold": 0.8, "grader": "math"}
    variants = {
        "base": {},
        "plain": {"args": {"page-size": 2}},
        "other": {"model": "org/other", "evals": {"drawn": {"threshold": 0.5, "examples": 2}}},
    }
    project.suite(variants, probes=["text", "image"], evals={"gsm8k": gsm8k})
    return preflight(Request(project.file, out=project.out))


def test_no_field_can_be_set(plan):
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.reference = None


def test_it_has_the_questions_of_every_variant(plan):
    assert list(plan.questions) == ["gsm8k", "drawn"]


def test_a_changed_variant_keeps_its_own_model_and_evals(plan):
    changed = replace(plan.variants["other"], args={"dtype": "half"})
    derived = plan.derive(variants=[changed]).of("other")
    assert derived.variants == {"other": changed}
    assert derived.model == "org/other"
    assert list(derived.evals) == ["gsm8k", "drawn"]
    assert plan.of("other").variants["other"].args == {}


def test_a_new_variant_joins_the_suite(plan):
    derived = plan.derive(variants=[Variant("new", {}, {})])
    assert list(derived.variants) == ["new"]
    assert list(derived.suite.variants) == ["base", "plain", "other", "new"]
    assert derived.suite.baseline == "base"


def test_variants_that_leave_the_suite_take_their_evals_with_them(plan):
    derived = plan.derive(variants=[plan.variants["plain"]], others=["base"])
    assert list(derived.suite.variants) == ["base", "plain"]
    assert derived.suite.of_variants == {}
    assert derived.evals_of == {}


def test_a_variant_that_is_left_alone_is_its_own_baseline(plan):
    derived = plan.derive(variants=[plan.variants["other"]], others=())
    assert derived.suite.baseline == "other"
    assert derived.of("other").suite.baseline == "other"


def test_evals_are_narrowed_for_every_variant(plan):
    derived = plan.derive(evals=["drawn"])
    assert derived.evals == {}
    assert list(derived.of("other").evals) == ["drawn"]


def test_only_the_first_run_tells_the_notes(plan):
    assert plan.notes
    assert plan.derive(probes=["text"]).notes == plan.notes
    assert plan.derive(request=replace(plan.request, out="second")).notes == ()


def test_a_slurm_job_can_be_sent_a_plan(plan):
    sent = plan.derive(variants=[plan.variants["other"]], questions={})
    received = pickle.loads(pickle.dumps(sent))
    assert received.of("other").evals == plan.of("other").evals
    assert received.variants == sent.variants


def test_a_suite_outside_any_project_is_not_held_to_our_own_registered_tests(project, monkeypatch):
    monkeypatch.setattr("graphgate.preflight.runners.read_runners", lambda root: {})
    plan = preflight(Request(project.suite()), to_run=False)
    assert list(plan.variants) == ["base"]


@pytest.mark.slow
def test_the_other_build_has_its_own_packages_while_a_fail_is_traced(project, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(project.path / "index"))
    wheels.write(project.path / "index", "grammar", "1")
    checkout = Checkout(project)
    init = "import grammar\n__version__ = '0.5.23'\nBUILT_IN = {}\n"
    checkout.write("python/sglang/__init__.py", init)
    checkout.write("python/pyproject.toml", '[project]\ndependencies = ["grammar"]\n')
    checkout.commit("Use a grammar")
    checkout.behave(text_drift=2)
    checkout.write("python/pyproject.toml", "[project]\ndependencies = []\n")
    file = suite(project, probes=["text"])
    run = Run(preflight(Request(file, out=project.out, against="main", repo=checkout.path)))
    result = run.execute()
    versions = []

    async def launch_the_other_side(self, tracing, checks):
        """Probes do this only on a twin, which would take real SGLang."""
        (side,) = resolve(tracing.folder).usable
        server = await tracing.launch(side, {})
        versions.append(server.info.version)

    monkeypatch.setattr(Probes, "explain", launch_the_other_side)
    failed = run.variant_folder("base")
    asyncio.run(inquiry.explain(run.plan, failed, result.variants["base"], Progress()))
    assert versions == ["0.5.23"]
