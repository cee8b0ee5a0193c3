"""Which commit `bisect` tries next, and what it makes of a trial's result. No server is used."""

import pytest

from graphgate.store.result import Check, Finding, ProbeResult, VariantResult
from graphgate.tools.bisect import commits, criteria
from graphgate.tools.bisect.criteria import STAGES, WRONG_ANSWERS, Criterion
from graphgate.tools.bisect.records import CommitTrial

REGRESSIONS, PROBES, _ = STAGES
KEY_ERROR = "the server crashed: KeyError at /a/b.py line 12"
MOVED_KEY_ERROR = "the server crashed: KeyError at /c/d.py line 345"
TYPE_ERROR = "the server crashed: TypeError"


@pytest.mark.parametrize("culprit", range(16))
def test_one_of_sixteen_commits_is_found_in_four_trials(culprit):
    suspects = [f"{number:02}" for number in range(16)]
    trials = 0
    while commit := commits.next_to_try(suspects, set()):
        trials += 1
        after = suspects.index(commit) + 1
        suspects = suspects[:after] if int(commit) >= culprit else suspects[after:]
    assert suspects == [f"{culprit:02}"]
    assert trials == 4


@pytest.mark.parametrize(
    ("skipped", "expected"), [("", "c"), ("c", "b"), ("bc", "d"), ("abcde", None)]
)
def test_the_commit_nearest_the_middle_that_is_not_skipped_is_next(skipped, expected):
    assert commits.next_to_try(list("abcdef"), set(skipped)) == expected


def failed_probe(asked, side):
    return ProbeResult.of(Finding(verdict="fail", kind="drift", side=side), asked=asked)


def result_of(verdict="fail", **fields):
    return VariantResult(verdict=verdict, command=[], sglang_version=None, differs={}, **fields)


def test_the_smallest_probe_that_differs_from_the_good_end_is_asked_from_then_on():
    probes = {
        "large": failed_probe(50, "build"),
        "small": failed_probe(8, "build"),
        "unlike-the-baseline": failed_probe(2, "baseline"),
    }
    assert criteria.quickest_failed(result_of(probes=probes)) == "small"


def test_with_no_such_probe_the_first_failed_check_is_asked():
    probes = {"first": failed_probe(50, None), "second": failed_probe(8, None)}
    assert criteria.quickest_failed(result_of(probes=probes)) == "first"


def trial_of(result, stage=PROBES, symptom=None):
    trial = CommitTrial(
        commit="c", variant="v", check="text", verdict="error", reason="", folder=""
    )
    criteria.fill_in(trial, result, Criterion("v", stage, "text", symptom))
    return trial


def failing(wrong_answers, crash):
    probes = {"text": failed_probe(8, "build")} if wrong_answers else {}
    return result_of(probes=probes, crash=crash)


@pytest.mark.parametrize(
    ("wrong_answers", "crash", "expected"),
    [(True, None, "fail"), (True, KEY_ERROR, "fail"), (False, KEY_ERROR, "error")],
)
def test_a_trial_while_wrong_answers_are_looked_for(wrong_answers, crash, expected):
    assert trial_of(failing(wrong_answers, crash), symptom=WRONG_ANSWERS).verdict == expected


@pytest.mark.parametrize(
    ("wrong_answers", "crash", "expected"),
    [
        (False, MOVED_KEY_ERROR, "fail"),
        (True, KEY_ERROR, "fail"),
        (False, TYPE_ERROR, "error"),
        (True, None, "pass"),
    ],
)
def test_a_trial_while_a_crash_is_looked_for(wrong_answers, crash, expected):
    sought = trial_of(failing(False, KEY_ERROR)).symptom
    assert trial_of(failing(wrong_answers, crash), symptom=sought).verdict == expected


@pytest.mark.parametrize(
    ("verdicts", "expected"), [(["pass"], "pass"), (["pass", "skip"], "error"), ([], "error")]
)
def test_a_commit_is_good_by_its_regressions_only_if_they_all_passed(verdicts, expected):
    regressions = {f"test_{number}": Check(verdict=each) for number, each in enumerate(verdicts)}
    result = result_of("error", regressions=regressions)
    assert trial_of(result, REGRESSIONS).verdict == expected
