"""Accepted drafts, which two twins that speculate alike must share exactly."""

import pytest

from made_runs import REPLAY, TWIN, judged, probe

DSPARK = {"speculative-algorithm": "DSPARK"}
HEALTHY = [1, 0, 2]
FAULTY = [2, 1, 1]


def speculating(name="text", faulty=(), **fields):
    """A probe's replies, of which those with these indices accept other drafts."""
    replies = probe(name, completion_tokens=8, **fields)
    for reply in replies:
        reply.accepted_drafts = HEALTHY
        if reply.index in faulty and not reply.control:
            reply.accepted_drafts = FAULTY
    return replies


def beside_the_baseline(tmp_path, ours, theirs=None, **options):
    sides = {"base": theirs or speculating(), "v": ours}
    return judged(tmp_path, sides, **{"shared_args": DSPARK} | TWIN | options).variants["v"]


def test_the_same_drafts_pass_and_are_counted(tmp_path):
    variant = beside_the_baseline(tmp_path, speculating())
    assert variant.verdict == "pass"
    assert variant.notes == [
        "its 32 accepted drafts on 8 requests were compared with those of base"
    ]


def test_other_drafts_on_two_prompts_fail(tmp_path):
    variant = beside_the_baseline(tmp_path, speculating(faulty=[2, 5]))
    assert variant.verdict == "fail"
    assert "2 of 8 requests, where it accepts 6 drafts and the other 8" in variant.reason


def test_the_same_variant_on_another_build_is_compared(tmp_path):
    result = judged(
        tmp_path,
        {"base": speculating(faulty=[2, 5])},
        other_build={"base": speculating()},
        shared_args=DSPARK,
        **TWIN,
    )
    assert result.verdict == "fail"
    assert "accepts other drafts than base on main" in result.reason


@pytest.mark.parametrize(("index_in_window", "verdict"), [(2, "warn"), (3, "fail")])
def test_one_prompt_may_be_a_near_tie_however_many_probes_ask_it(
    tmp_path, index_in_window, verdict
):
    ours = speculating("image", [2]) + speculating("window", [index_in_window])
    variant = beside_the_baseline(tmp_path, ours, speculating("image") + speculating("window"))
    assert variant.probes["image"].verdict == verdict


@pytest.mark.parametrize(
    ("fields", "options"),
    [
        ({}, {"model": "real"}),
        ({}, {"args": {"speculative-dspark-block-size": "3"}}),
        ({}, {"shared_args": {}, "args": DSPARK}),
        ({}, {"shared_args": {"speculative-algorithm": "NGRAM"}}),
        ({}, {"args": {"enable-mixed-chunk": True}}),
        ({"tokens": 300}, {"args": REPLAY}),
        ({"drift": 0.0004}, {}),
        ({}, {"shared_args": DSPARK | {"speculative-use-rejection-sampling": True}}),
    ],
    ids=["real weights", "other block", "one side", "ngram", "mixed", "replay", "states", "chance"],
)
def test_drafts_that_may_rightly_differ_are_not_compared(tmp_path, fields, options):
    theirs = speculating(tokens=fields.get("tokens", 80))
    ours = speculating(faulty=range(8), **fields)
    assert beside_the_baseline(tmp_path, ours, theirs, **options).probes["text"].verdict == "pass"


def test_replay_excuses_no_short_prompt(tmp_path):
    assert beside_the_baseline(tmp_path, speculating(faulty=[2, 5]), args=REPLAY).verdict == "fail"


def test_a_server_that_reports_no_drafts_has_no_verdict(tmp_path):
    variant = beside_the_baseline(tmp_path, probe("text", completion_tokens=8))
    assert variant.verdict == "error"
    assert "its draft model was not tested" in variant.reason


@pytest.mark.parametrize(
    ("cached", "verdict"),
    [
        ({2: 41, 5: 41}, "fail"),
        ({2: 41}, "warn"),
        ({2: 39, 5: 39}, "pass"),
        ({2: 64, 5: 64}, "pass"),
    ],
)
def test_hits_that_are_one_token_longer_give_the_draft_a_wrong_row(tmp_path, cached, verdict):
    ours = speculating(cached_tokens=40)
    for reply in ours:
        reply.cached_tokens = cached.get(reply.index, 40)
    variant = beside_the_baseline(tmp_path, ours, speculating(cached_tokens=40))
    assert variant.probes["text"].verdict == verdict
