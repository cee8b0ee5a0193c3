"""A twin's limit of drift under bounded replay, which is inexact only past its window."""

import pytest

from graphgate.steps.probes.drift import TWIN_UNDER_REPLAY
from made_runs import REPLAY, TWIN, judged, probe, traffic

INEXACT = TWIN_UNDER_REPLAY / 3


@pytest.mark.parametrize(
    ("tokens", "drift", "args", "verdict"),
    [
        (129, INEXACT, REPLAY, "pass"),
        (129, [1.5 * TWIN_UNDER_REPLAY] + [0] * 7, REPLAY, "pass"),
        (129, [2.1 * TWIN_UNDER_REPLAY] + [0] * 7, REPLAY, "fail"),
        (129, 1.1 * TWIN_UNDER_REPLAY, REPLAY, "fail"),
        (128, 0.002, REPLAY, "fail"),
        (128, [0.006] + [0] * 7, REPLAY, "fail"),
        (129, 0.002, {}, "fail"),
    ],
)
def test_only_long_prompts_under_replay_get_the_looser_limit(
    tmp_path, tokens, drift, args, verdict
):
    sides = {"base": probe("text", tokens=tokens), "v": probe("text", tokens=tokens, drift=drift)}
    assert judged(tmp_path, sides, args=args, **TWIN).verdict == verdict


@pytest.mark.parametrize(("model", "verdict"), [(TWIN["model"], "fail"), ("real", "pass")])
def test_two_builds_of_one_twin_keep_the_plain_limit(tmp_path, model, verdict):
    result = judged(
        tmp_path,
        {"base": probe("text", tokens=300, drift=0.0015)},
        other_build={"base": probe("text", tokens=300)},
        shared_args=REPLAY,
        **TWIN | {"model": model},
    )
    assert result.verdict == verdict


def test_beside_another_build_it_may_still_differ_from_itself(tmp_path):
    cold_and_again = probe("text", 2, tokens=300, drift=[0, INEXACT])
    for reply in cold_and_again:
        reply.steps = [("a", {"a": -0.2, "the": reply.steps[0][1]["the"]})]
        if reply.index == 1:
            reply.echo = 0
    replies = {"base": cold_and_again + traffic(tokens=300, from_copy=INEXACT)}
    result = judged(tmp_path, replies, other_build=replies, shared_args=REPLAY, **TWIN)
    assert {check.verdict for check in result.variants["base"].probes.values()} == {"pass"}
