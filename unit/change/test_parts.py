"""How a run with no suite goes from twin to twin. Each twin's run is written from records."""

import contextlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from change.made_changes import EAGER, FILE, TUNING, run_of
from checkout import Checkout
from graphgate import run
from graphgate.errors import Misfit
from graphgate.launch import ports
from graphgate.reports import sentences
from graphgate.store.variant_folder import VariantFolder
from graphgate.tools import change_parts
from graphgate.twins.choice import strategies
from graphgate.twins.choice.situation import TURNED, Pick

MOVED = Misfit("capture", "srt/graph.py", "moved")
FIRST = "cpu-qwen3-vl"
SECOND = "cpu-deepseek-v41"


class Twins:
    """Stands in for the choice and for the servers. Every variant runs the changed line."""

    def __init__(self, project):
        self.project = project
        self.picks = []
        self.requests = []
        self.misfits = set()  # each as (suite, variant), as are the next three
        self.dying_on_both_builds = set()
        self.dying_on_ours = set()
        self.drifting = set()

    def next_pick(self, _situation):
        return self.picks.pop(0) if self.picks else None

    def preflight(self, request, builds):
        self.requests.append(request)
        served = SimpleNamespace(model="m")
        return SimpleNamespace(request=request, builds=builds, of=lambda _variant: served)

    def make_run(self, plan):
        suite = plan.request.suite
        names = plan.request.variants
        drifts = {name: 2.0 for name in names if (suite, name) in self.drifting}
        marks = dict.fromkeys(names, EAGER)
        folder = run_of(Path(plan.request.out), plan.builds.change, marks, drifts=drifts)
        for name in names:
            self._end(VariantFolder.all_in(folder.against)[name], suite, is_ours=False)
            self._end(VariantFolder.all_in(folder)[name], suite, is_ours=True)
        manifest = folder.manifest()
        return SimpleNamespace(
            folder=folder,
            manifest=manifest,
            stopped=None,
            opened=contextlib.nullcontext,
            advance=lambda _: folder.save_manifest(manifest),
            explain=lambda *_: False,
        )

    def _end(self, variant, suite, *, is_ours):
        variant.state.resolved = {"tp-size": 1}
        is_misfit = is_ours and (suite, variant.name) in self.misfits
        dying = self.dying_on_both_builds | (self.dying_on_ours if is_ours else set())
        if is_misfit or (suite, variant.name) in dying:
            variant.state.error = "the server exited"
            variant.state.misfit = MOVED if is_misfit else None
            variant.state.done = []
        variant.save()

    def test_the_change(self, *picks):
        """Return the result, and its words."""
        self.picks = list(picks)
        result = run(against="main", out=self.project.out)
        return result, " ".join(sentences.headline(result, sentences.culprit(result)))


@pytest.fixture
def twins(project, monkeypatch):
    checkout = Checkout(project)
    checkout.write(f"python/sglang/{FILE}", TUNING)
    checkout.commit("Tuning")
    checkout.write(f"python/sglang/{FILE}", TUNING.replace("_ = 1", "_ = 5"))
    monkeypatch.chdir(checkout.path)
    twins = Twins(project)
    monkeypatch.setattr(strategies, "next_pick", twins.next_pick)
    monkeypatch.setattr(change_parts, "preflight", twins.preflight)
    monkeypatch.setattr(change_parts, "Run", twins.make_run)
    monkeypatch.setattr(ports, "has_only_loopback", lambda: False)
    return twins


def pick(suite, *variants, is_a_guess=False):
    return Pick(suite, list(variants), "as the test says", is_a_guess=is_a_guess)


def suites_run(result):
    return [chosen.suite for chosen in result.chosen]


def test_it_stops_at_the_first_twin_that_fails(twins):
    twins.drifting = {(FIRST, "bcg")}
    result, _ = twins.test_the_change(pick(FIRST, "eager", "bcg"), pick(SECOND, "eager"))
    assert result.verdict == "fail"
    assert suites_run(result) == [FIRST]


def test_only_a_gpu_suite_is_rehearsed_and_it_is_asked_no_eval(twins):
    twins.test_the_change(pick(SECOND, "eager"), pick("deepseek-v41-flash-gb300", "dp4-ep4"))
    assert [request.twin for request in twins.requests] == [False, True]
    assert [list(request.evals) for request in twins.requests] == [[], ["none"]]


def test_a_variant_whose_part_has_moved_is_left_out_and_the_rest_go_on(twins):
    twins.misfits = {(FIRST, "bcg")}
    result, said = twins.test_the_change(pick(FIRST, "eager", "bcg"), pick(SECOND, "eager"))
    assert suites_run(result) == [FIRST, SECOND]
    assert result.standing == "untested"
    assert f"Not run: bcg of {FIRST}" in said
    assert "srt/graph.py" in said


def test_a_later_twin_can_still_fail_such_a_change(twins):
    twins.misfits = {(FIRST, "eager"), (FIRST, "bcg")}
    twins.drifting = {(SECOND, "eager")}
    result, _ = twins.test_the_change(pick(FIRST, "eager", "bcg"), pick(SECOND, "eager"))
    assert result.verdict == "fail"


def test_a_moved_part_holds_the_pass_back_even_on_a_guess(twins):
    twins.misfits = {(FIRST, "eager")}
    result, _ = twins.test_the_change(pick(FIRST, "eager", is_a_guess=True), pick(SECOND, "eager"))
    assert result.standing == "untested"


@pytest.mark.parametrize(("is_a_guess", "expected"), [(True, "pass"), (False, "untested")])
def test_a_twin_that_neither_build_can_run_is_missed_only_if_it_was_a_guess(
    twins, is_a_guess, expected
):
    twins.dying_on_both_builds = {(FIRST, "eager")}
    first = pick(FIRST, "eager", is_a_guess=is_a_guess)
    result, _ = twins.test_the_change(first, pick(SECOND, "eager"))
    assert result.standing == expected


def test_a_variant_that_listens_on_the_network_is_withheld(twins):
    result, said = twins.test_the_change(pick(FIRST, "eager", "two-nodes"))
    assert result.chosen[0].variants == ["eager"]
    assert result.standing == "untested"
    assert "listens on every network interface" in said
    assert "--variant two-nodes" in (twins.project.out / "summary.md").read_text()


def test_it_is_run_where_there_is_only_loopback(twins, monkeypatch):
    monkeypatch.setattr(ports, "has_only_loopback", lambda: True)
    result, _ = twins.test_the_change(pick(FIRST, "eager", "two-nodes"))
    assert result.chosen[0].variants == ["eager", "two-nodes"]
    assert result.verdict == "pass"


def turned(suite):
    return Pick(suite, [TURNED], "as the test says", is_a_guess=True, turned="--a-flag")


def test_a_turned_variant_that_neither_build_can_start_holds_no_pass_back(twins):
    twins.dying_on_both_builds = {(SECOND, TURNED)}
    result, _ = twins.test_the_change(pick(FIRST, "eager"), turned(SECOND))
    assert result.verdict == "pass"


def test_a_turned_variant_that_only_our_build_cannot_start_does(twins):
    twins.dying_on_ours = {(SECOND, TURNED)}
    result, said = twins.test_the_change(pick(FIRST, "eager"), turned(SECOND))
    assert result.verdict == "error"
    assert f"Not run: --a-flag of {SECOND}" in said
