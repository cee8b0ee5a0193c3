"""`bisect` from end to end, on checkouts of the scripted server.

test_changed_lines.py has the search among a commit's hunks.
"""

import json

import pytest

import wheels
from checkout import GRAPH, GRAPH_FAULT, Checkout, suite
from graphgate import InputError
from graphgate.plan.request import Request
from graphgate.tools.bisect import bisect

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(project):
    return Checkout(project)


def history(checkout, culprit, count, broken=(), **fault):
    """Commit `count` changes, each followed by one of the docs. `culprit` brings the fault."""
    commits = []
    for number in range(count):
        script = fault if number >= culprit else {}
        checkout.behave(number=number, **script)
        if number in broken:
            checkout.write("python/sglang/__init__.py", f"raise ImportError('half done {number}')")
        commits.append(checkout.commit(f"Change {number}"))
        checkout.write("README.md", str(number))
        checkout.commit("Docs")
    return commits


def bisected(project, checkout, good=None):
    request = Request(project.file, out=project.out, repo=checkout.path)
    return bisect(request, good or checkout.first, "main", 16)


def by_command(project, checkout, *more):
    ends = ["--good", checkout.first, "--bad", "main", "--repo", checkout.path]
    return project.cli("bisect", project.file, *ends, "--out", project.out, *more)


def test_it_steps_round_a_commit_that_does_not_start_and_resumes(project, checkout):
    suite(project, GRAPH, evals={"gsm8k": project.math()})
    commits = history(checkout, culprit=4, count=6, broken=[2], **GRAPH_FAULT)
    stopped = by_command(project, checkout, "--max-launches", 3)
    assert stopped.returncode == 3
    assert "budget ran out" in stopped.stdout
    assert len(project.events("launch")) == 2  # the third did not import

    outcome = json.loads(by_command(project, checkout, "--resume", "--json").stdout)
    assert outcome["commit"] == commits[4]
    assert outcome["conclusive"]
    assert outcome["launches"] == len(project.events("launch")) + 1
    assert outcome["launches"] <= 6
    assert outcome["table"][-1]["check"] == "image"
    assert project.questions_asked() == []

    done = by_command(project, checkout, "--resume")
    assert done.returncode == 0
    assert "Change 4" in done.stdout
    assert project.cli(*outcome["repeat"].split()[1:]).returncode == 1

    changed = by_command(project, checkout, "--resume", "--set", "drift_tolerance=0.1")
    assert changed.returncode == 2
    assert "other settings" in changed.stderr


def test_it_goes_on_to_the_evals_and_gives_a_range_that_skips_hide(project, checkout):
    suite(project, probes=["text"], evals={"gsm8k": project.math(60, None)})
    commits = history(checkout, culprit=1, count=2, broken=[0], right=30)
    outcome = bisected(project, checkout)
    assert not outcome.conclusive
    assert outcome.commit is None
    assert outcome.suspects == commits
    assert outcome.table[-1].check == "gsm8k"


def test_a_crash_that_main_does_not_have_fails_and_is_followed(project, checkout):
    suite(project, probes=["text"])
    commits = history(checkout, culprit=1, count=3, crash_with=[])
    result = project.run(against=checkout.first, engine="main", repo=checkout.path, out="run")
    assert result.variants["base"].verdict == "fail"
    assert result.variants["base"].origin == "brought"
    assert "base crashes" in result.reason
    assert "the real cause" in result.reason
    assert "graphgate bisect" in (project.path / "run/summary.md").read_text()
    outcome = bisected(project, checkout)
    assert outcome.commit == commits[1]
    assert outcome.model_dump()["hunks"] == [{"file": "__init__.py", "line": 2}]


def test_a_crash_is_not_taken_for_the_wrong_answers_that_are_looked_for(project, checkout):
    suite(project, probes=["text"])
    for script in ({"crash_with": []}, {"comment": "mended"}):
        checkout.behave(**script)
        checkout.commit("Before the fault")
    checkout.behave(text_drift=2)
    culprit = checkout.commit("Drift")
    outcome = bisected(project, checkout)
    assert "error" in [trial.verdict for trial in outcome.table]
    assert outcome.commit == culprit


def test_both_ends_are_checked_first(project, checkout):
    suite(project, probes=["text"])
    history(checkout, culprit=99, count=2)
    done = by_command(project, checkout)
    assert done.returncode == 3
    assert "no variant fails at the bad end" in done.stdout


def test_the_good_end_must_come_first(project, checkout):
    suite(project)
    with pytest.raises(InputError, match="main does not come before main"):
        bisected(project, checkout, good="main")


def test_nothing_is_launched_where_a_regression_tells_the_ends_apart(project, checkout):
    check = "self.assertNotIn('fault', sglang.BUILT_IN)"
    test = f"import sglang, unittest\nclass T(unittest.TestCase):\n    def test(self): {check}\n"
    project.write("checks/red.py", test)
    suite(project, {"base": {"regressions": "checks/red.py"}})
    commits = history(checkout, culprit=1, count=3, fault="blind")
    outcome = bisected(project, checkout)
    assert outcome.commit == commits[1]
    assert outcome.launches == 0
    assert project.events("launch") == []


def test_the_failed_run_stands_for_both_ends_though_they_require_other_packages(
    project, checkout, monkeypatch
):
    wheels.write(project.path / "index", "brand-new", "1")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(project.path / "index"))
    suite(project, probes=["text"])
    checkout.write("python/pyproject.toml", '[project]\ndependencies = ["brand-new"]\n')
    checkout.behave(text_drift=2)
    culprit = checkout.commit("Drift")
    project.run(against=checkout.first, engine="main", repo=checkout.path, out="run")
    outcome = bisected(project, checkout)
    assert outcome.commit == culprit
    assert outcome.launches == 0
