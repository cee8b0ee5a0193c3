import itertools
import json

import pytest
import yaml

from graphgate.common.culprits import Search
from support import scripted

SIX = {
    "page-size": 2,
    "random-seed": 1,
    "dtype": "half",
    "chunked-prefill-size": 512,
    "trust-remote-code": True,
    "disable-radix-cache": True,
}


def search(items, culprit, crashes=lambda _: False, allowed=lambda _: True):
    found, tried = Search(frozenset(items), allowed), []
    while subset := found.next_trial():
        tried.append(subset)
        found.learn(
            subset, "error" if crashes(subset) else "fail" if {*culprit} <= subset else "pass"
        )
    return found, tried


def test_one_culprit_among_six_takes_at_most_eight_launches():
    for culprit in "abcdef":
        found, tried = search("abcdef", culprit)
        assert (found.failing, len(tried) + 2 <= 8) == ({culprit}, True)


@pytest.mark.parametrize("size", [2, 3, 5])
def test_flags_that_fail_only_together_are_found(size):
    for culprit in itertools.combinations("abcdef", size):
        assert search("abcdef", culprit)[0].failing == {*culprit}


def test_many_differences():
    found, tried = search("abcdefghijklmnop", "cn")
    assert (found.failing, len(tried) < 16) == ({"c", "n"}, True)


def test_a_crash_is_unknown_and_what_is_refused_is_never_tried():
    def needs_b(subset):
        return "a" in subset and "b" not in subset

    found, _ = search("abcd", "a", crashes=needs_b)
    assert (found.failing, found.has_doubts) == ({"a", "b"}, True)
    found, tried = search("abcd", "a", allowed=lambda subset: not needs_b(subset))
    assert (found.failing, found.has_doubts, any(map(needs_b, tried))) == ({"a", "b"}, False, False)


def suite(project, args, script, env=None, **keys):
    """The fault lives in the server, and shows only with the flags that the script names."""
    server = keys.pop("server", {})
    base = scripted(**script)
    variant = {"extends": "base", "args": args, "env": env or {}}
    return project.suite({"base": base, "v": variant}, server=server, probes=["image"], **keys)


@pytest.mark.slow
def test_it_names_the_flag_and_prints_a_variant_to_paste(project):
    file = suite(project, SIX, {"fault": "blind", "fault_needs": ["dtype"]})
    found = json.loads(project.cli("isolate", file, "--variant", "v", "--json").stdout)
    assert (found["flags"], found["launches"]) == (["dtype"], len(project.events("launch")))
    assert found["launches"] <= 8

    file = suite(
        project, {"dtype": "half"}, {"fault": "blind", "fault_needs": ["dtype", "X"]}, {"X": "1"}
    )
    pasted = project.cli("isolate", file, "--variant", "v").stdout.partition("variants:")[2]
    assert yaml.safe_load(pasted) == {
        "isolated": {"extends": "base", "args": {"dtype": "half"}, "env": {"X": "1"}}
    }

    done = project.cli("isolate", file, "--variant", "v", "--json", "--max-launches", 2)
    assert (done.returncode, json.loads(done.stdout)["launches"]) == (3, 2)


@pytest.mark.slow
def test_it_never_launches_what_preflight_refuses(project):
    args = {"tp-size": 2, "ep-size": 2, "page-size": 2}
    file = suite(
        project, args, {"fault": "blind", "fault_needs": ["ep-size"]}, **project.installed(2)
    )
    found = json.loads(project.cli("isolate", file, "--variant", "v", "--json").stdout)
    assert found["flags"] == ["tp-size", "ep-size"]
    assert all(
        "--tp-size" in e["argv"] for e in project.events("launch") if "--ep-size" in e["argv"]
    )


@pytest.mark.slow
def test_it_can_judge_by_an_eval(project):
    variants = {"base": scripted(), "v": scripted({"page-size": 2}, right=3)}
    file = project.suite(variants)
    found = json.loads(
        project.cli("isolate", file, "--variant", "v", "--eval", "gsm8k", "--json").stdout
    )
    assert found["flags"] == ["SCRIPT"]
