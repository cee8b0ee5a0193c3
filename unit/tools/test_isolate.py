"""`isolate`: the search by itself, and then on the scripted server."""

import itertools
import json

import pytest
import yaml

from graphgate.common.culprits import Search
from graphgate.plan.request import Request
from graphgate.tools.isolate import isolate
from support import scripted


def search(items, culprit, crashes=lambda _: False, allowed=lambda _: True):
    """Run a search to its end. Return it, and the sets that it tried."""
    searching = Search(frozenset(items), allowed)
    tried = []
    while subset := searching.next_trial():
        tried.append(subset)
        if crashes(subset):
            searching.learn(subset, "error")
        else:
            searching.learn(subset, "fail" if set(culprit) <= subset else "pass")
    return searching, tried


@pytest.mark.parametrize("culprit", "abcdef")
def test_one_culprit_among_six_takes_at_most_eight_launches(culprit):
    ended, tried = search("abcdef", culprit)
    assert ended.failing == {culprit}
    assert len(tried) + 2 <= 8  # with the baseline and the whole variant


@pytest.mark.parametrize("size", [2, 3, 5])
def test_flags_that_fail_only_together_are_found(size):
    for culprit in itertools.combinations("abcdef", size):
        ended, _ = search("abcdef", culprit)
        assert ended.failing == set(culprit)


def test_many_differences():
    ended, tried = search("abcdefghijklmnop", "cn")
    assert ended.failing == {"c", "n"}
    assert len(tried) < 16


def has_a_without_b(subset):
    return "a" in subset and "b" not in subset


def test_a_crash_leaves_a_doubt():
    ended, _ = search("abcd", "a", crashes=has_a_without_b)
    assert ended.failing == {"a", "b"}
    assert ended.has_doubts


def test_what_is_refused_is_never_tried():
    ended, tried = search("abcd", "a", allowed=lambda subset: not has_a_without_b(subset))
    assert ended.failing == {"a", "b"}
    assert not ended.has_doubts
    assert not any(has_a_without_b(subset) for subset in tried)


def suite(project, args, script, env=None, **keys):
    """The fault lives in the server, and shows only with the flags that the script names."""
    server = keys.pop("server", {})
    base = scripted(**script)
    variant = {"extends": "base", "args": args, "env": env or {}}
    return project.suite({"base": base, "v": variant}, server=server, probes=["image"], **keys)


@pytest.mark.slow
def test_it_names_the_flag_and_the_variable_and_prints_a_variant_to_paste(project):
    fault = {"fault": "blind", "fault_needs": ["dtype", "X"]}
    file = suite(project, {"page-size": 2, "dtype": "half"}, fault, {"X": "1"})
    done = project.cli("isolate", file, "--variant", "v")
    assert done.returncode == 0
    assert "dtype, X: these fail" in done.stdout
    assert yaml.safe_load(done.stdout.partition("variants:")[2]) == {
        "isolated": {"extends": "base", "args": {"dtype": "half"}, "env": {"X": "1"}}
    }


@pytest.mark.slow
def test_it_stops_at_its_budget(project):
    fault = {"fault": "blind", "fault_needs": ["dtype"]}
    file = suite(project, {"page-size": 2, "dtype": "half"}, fault)
    done = project.cli("isolate", file, "--variant", "v", "--json", "--max-launches", 2)
    assert done.returncode == 3
    assert json.loads(done.stdout)["launches"] == 2
    assert len(project.events("launch")) == 2


@pytest.mark.slow
def test_it_never_launches_what_preflight_refuses(project):
    args = {"tp-size": 2, "ep-size": 2, "page-size": 2}
    suite(project, args, {"fault": "blind", "fault_needs": ["ep-size"]}, **project.installed(2))
    outcome = json.loads(project.cli("isolate", project.file, "--variant", "v", "--json").stdout)
    assert outcome["flags"] == ["tp-size", "ep-size"]
    assert outcome["launches"] == len(project.events("launch"))
    for launch in project.events("launch"):
        assert "--tp-size" in launch["argv"] or "--ep-size" not in launch["argv"]


@pytest.mark.slow
def test_it_can_judge_by_an_eval(project):
    project.suite({"base": scripted(), "v": scripted({"page-size": 2}, right=3)})
    request = Request(project.file, out=project.out, variants=["v"], evals=["gsm8k"])
    assert isolate(request, 16).flags == ["SCRIPT"]
