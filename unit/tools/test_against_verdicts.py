"""Whose fault a difference between two builds is, judged from their answers alone."""

import pytest

from graphgate.reports import markdown
from made_runs import judged, probe

HEALTHY = probe("text") + probe("image")
DRIFTING = probe("text") + probe("image", drift=2)
BLIND = probe("text") + probe("image", missed=range(8))


@pytest.mark.parametrize(
    ("ours", "theirs", "verdict", "origin", "says"),
    [
        (BLIND, HEALTHY, "fail", "brought", "The change brought this"),
        (BLIND, BLIND, "fail", "inherited", "already has it"),
        (HEALTHY, BLIND, "pass", "fixed", "The change fixed graph"),
    ],
    ids=["brought", "inherited", "fixed"],
)
def test_the_summary_says_where_a_fault_is_from(tmp_path, ours, theirs, verdict, origin, says):
    other_build = {"base": HEALTHY, "graph": theirs}
    result = judged(tmp_path, {"base": HEALTHY, "graph": ours}, other_build=other_build)
    assert result.variants["base"].verdict == "pass"
    assert result.variants["base"].origin is None
    assert result.variants["graph"].verdict == verdict
    assert result.variants["graph"].origin == origin
    assert says in markdown.summary(result)


def test_a_fix_of_one_variant_does_not_excuse_a_fault_in_all(tmp_path):
    ours = {"base": DRIFTING, "graph": DRIFTING}
    result = judged(tmp_path, ours, other_build={"base": HEALTHY, "graph": BLIND})
    assert result.variants["base"].verdict == "fail"
    assert result.variants["base"].origin == "brought"


def test_a_change_that_lets_a_blind_model_see_passes(tmp_path):
    assert judged(tmp_path, {"base": HEALTHY}, other_build={"base": BLIND}).verdict == "pass"


def test_two_blind_builds_have_no_verdict_and_the_change_is_not_blamed(tmp_path):
    result = judged(tmp_path, {"base": BLIND}, other_build={"base": BLIND})
    assert result.variants["base"].verdict == "error"
    assert result.variants["base"].origin == "inherited"
    assert "main already has it" in result.reason
