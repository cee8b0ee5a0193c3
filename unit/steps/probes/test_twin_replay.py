"""A twin's limit of drift under bounded replay, which is inexact only past its window."""

import pytest

from graphgate.steps.probes.drift import TWIN_UNDER_REPLAY
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.without_logprobs import Crowd, WithoutLogprobs
from graphgate.store.variant_folder import VariantFolder
from made_runs import REPLAY, TWIN, judged, likelihoods, make, probe, scenes_of, traffic

ENCODER = {"enable-encoder-swa-bounded-replay": True}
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


def test_many_images_keep_the_looser_limit_beside_another_build(tmp_path):
    result = judged(
        tmp_path,
        {"base": probe("many-images", tokens=300, drift=INEXACT)},
        other_build={"base": probe("many-images", tokens=300)},
        shared_args=REPLAY,
        **TWIN,
    )
    assert result.verdict == "pass"


@pytest.mark.parametrize(("moved", "verdict"), [(0, "fail"), (1, "pass")])
def test_likelihoods_of_short_questions_are_judged_apart_from_long_ones(tmp_path, moved, verdict):
    chances = [0.5, 0.5]
    chances[moved] = 0.535  # a divergence of 0.0025
    sides = {"base": likelihoods(0.5, total=2), "v": likelihoods(chances)}
    for short, long in sides.values():
        short.prompt_tokens = 128
        long.prompt_tokens = 129
    result = judged(tmp_path, sides, args=REPLAY, gated={"known_answers": False}, **TWIN)
    assert result.verdict == verdict


@pytest.mark.parametrize(("tokens", "verdict"), [(128, "fail"), (129, "pass")])
def test_another_token_without_logprobs_is_excused_only_after_a_long_prompt(
    tmp_path, tokens, verdict
):
    variant = VariantFolder.all_in(make(tmp_path, {"v": probe("text")}, args=REPLAY, **TWIN))["v"]
    alone = [("a", {"a": -0.5, "b": -0.5 - INEXACT})] * 4
    texts = ["aaab"] + ["aaaa"] * 7
    variant.state.crowd = Crowd(
        alone=[alone] * 8, together=[texts, texts], prompt_tokens=[tokens] + [300] * 7
    )
    assert WithoutLogprobs().judge(variant)["without_logprobs"].verdict == verdict


@pytest.mark.parametrize(
    ("args", "shares_cache", "verdict"),
    [(ENCODER, True, "pass"), (ENCODER, False, "fail"), (REPLAY, True, "fail")],
)
def test_only_encoder_replay_excuses_a_request_that_may_hit_the_cache(
    tmp_path, args, shares_cache, verdict
):
    ours = probe("text", tokens=300, drift=0.6, shares_cache=shares_cache)
    sides = {"base": probe("text", tokens=300), "v": ours}
    assert judged(tmp_path, sides, args=args, **TWIN).verdict == verdict


def test_a_request_shares_the_cache_only_if_an_earlier_one_can_fill_it():
    (scene,) = scenes_of("window", Sizes(78, 58, 512, 128, 1, 8192))
    assert [scene.shares_cache(index) for index in range(4)] == [False, True, False, True]
