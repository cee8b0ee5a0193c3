"""The `tiers` probe: whom it is asked of, and what its replies show. No server runs here."""

import json
from dataclasses import replace

import pytest

from graphgate.engine import metrics, replies
from graphgate.engine.server_info import ServerInfo
from graphgate.engine.tiers import Tiers
from graphgate.steps.probes.asking.recording import new_record
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.tiers.scenes import NOWHERE, tiers_to_reach
from made_runs import TWIN, judged, refused, scenes_of, steps

HICACHE = {"enable_hierarchical_cache": True, "hicache_ratio": 2.0}
STORE = HICACHE | {"hicache_storage_backend": "file"}


def sizes_of(said, pool=2048, is_twin=True):
    tiers = Tiers.of(ServerInfo(max_total_num_tokens=pool, resolved=said))
    sizes = Sizes(85, 64, 512, 128, 1, pool, page=16, adapters=("a", "b"), tiers=tiers)
    return replace(sizes, drift_only=is_twin)


@pytest.mark.parametrize(
    ("said", "pool", "reached"),
    [
        ({}, 2048, [None]),
        ({}, 8192, []),
        (HICACHE, 2048, ["host"]),
        (STORE, 16_384, ["host", "storage"]),
        (STORE, 1_000_000, []),
        (STORE | {"hicache_size": 100}, 2048, ["host"]),
        (STORE | {"hicache_ratio": 1.2}, 2048, ["storage"]),
        (STORE | {"hicache_host_memory_mode": "buffer_only"}, 2048, ["storage"]),
        (STORE | {"hicache_storage_prefetch_policy": "best_effort"}, 2048, ["host"]),
        ({"enable_unified_cache_external_linker": True}, 2048, ["storage"]),
    ],
)
def test_only_a_tier_that_is_cheap_and_sure_to_hit_is_asked(said, pool, reached):
    assert tiers_to_reach(sizes_of(said, pool)) == reached


def test_a_server_whose_pools_are_not_ours_to_fill_is_asked_nothing():
    assert scenes_of("tiers", replace(sizes_of(STORE), tiers=Tiers())) == []


def healthy(said, is_twin=True):
    """Return the replies of a server that serves each request from where it should."""
    answered = []
    for scene in scenes_of("tiers", sizes_of(said, is_twin=is_twin)):
        for index, ask in enumerate(scene.asks):
            reply = new_record(scene, index, 0)
            reply.prompt_tokens = ask.length
            reply.steps = steps("word")
            reply.cached_in = {tier: 64 for tier in ask.tiers if tier != NOWHERE}
            reply.cached_tokens = sum(reply.cached_in.values())
            answered.append(reply)
    return answered


def check_with(tmp_path, case="", said=STORE, **fields):
    """Judge a healthy server's replies, but for those of one case, which have these fields."""
    answered = []
    for reply in healthy(said):
        if reply.case == case:
            reply = reply.model_copy(update=fields)
        answered.append(reply)
    return judged(tmp_path, {"base": answered}, **TWIN).variants["base"].probes["tiers"]


@pytest.mark.parametrize("said", [{}, STORE], ids=["eviction", "HiCache"])
def test_a_healthy_server_passes(tmp_path, said):
    assert check_with(tmp_path, said=said).verdict == "pass"


@pytest.mark.parametrize("what", ["another salt", "another adapter", "no adapter", "another image"])
def test_a_hit_on_another_requests_cache_fails(tmp_path, what):
    case = f"a cached prompt with {what}"
    check = check_with(tmp_path, case, cached_in={"storage": 64}, cached_tokens=64)
    assert check.verdict == "fail"
    assert "It took 64 tokens from the storage" in check.reason


def test_another_image_may_share_the_templates_first_tokens(tmp_path):
    case = "a cached prompt with another image"
    assert check_with(tmp_path, case, cached_in={"host": 16}, cached_tokens=16).verdict == "pass"


@pytest.mark.parametrize("place", ["the host pool", "the store"])
def test_a_hit_that_is_unlike_the_cold_answer_fails(tmp_path, place):
    check = check_with(tmp_path, f"an image prompt from {place}", steps=steps("word", 0.01))
    assert check.verdict == "fail"


@pytest.mark.parametrize("fields", [{"cached_in": {}}, {"cached_in": {"host": 64}}, {"steps": []}])
def test_there_is_no_pass_without_a_measured_hit_in_the_store(tmp_path, fields):
    assert check_with(tmp_path, "a text prompt from the store", **fields).verdict == "error"


def test_there_is_no_pass_if_nothing_was_evicted(tmp_path):
    case = "a text prompt after eviction"
    check = check_with(tmp_path, case, said={}, cached_in={"device": 80}, cached_tokens=80)
    assert check.verdict == "error"


def test_a_reply_counts_the_hits_of_all_tiers():
    details = {"device": 16, "host": 0, "storage": 320, "storage_backend": "HiCacheFile"}
    completion = {
        "choices": [{"message": {"content": "x"}, "finish_reason": "stop"}],
        "sglext": {"cached_tokens_details": details},
    }
    reply = replies.parse(200, json.dumps(completion).encode())
    assert reply.cached_in == {"device": 16, "storage": 320}
    assert reply.cached_tokens == 336


def test_the_metrics_tell_the_tiers_apart():
    counted = metrics.parse(
        'sglang:cached_tokens_total{cache_source="device"} 1\n'
        'sglang:cached_tokens_total{cache_source="host"} 2\n'
        'sglang:cached_tokens_total{cache_source="storage"} 3\n'
        'sglang:evicted_tokens_total{cache_type="UnifiedRadixCache"} 4\n'
    )
    assert (counted.from_host, counted.from_store, counted.evicted) == (2, 3, 4)


CROWD = "prompts that run while others are evicted"


def test_log_probabilities_that_are_no_numbers_give_no_verdict(tmp_path):
    no_numbers = [("x", {"x": replies.NO_LOGPROB})]
    assert check_with(tmp_path, CROWD, steps=no_numbers).verdict == "error"


def test_a_refused_request_gives_no_verdict(tmp_path):
    assert check_with(tmp_path, CROWD, **refused()).verdict == "error"


def test_one_noisy_reply_of_real_weights_does_not_fail(tmp_path):
    answered = healthy(STORE, is_twin=False)
    hit = next(reply for reply in answered if reply.tiers)
    hit.steps = steps("word", 0.65)
    assert judged(tmp_path, {"base": answered}).variants["base"].probes["tiers"].verdict == "pass"


def test_one_prompt_of_real_weights_that_misses_its_tier_gives_no_verdict(tmp_path):
    answered = healthy(STORE, is_twin=False)
    hit = next(reply for reply in answered if reply.tiers)
    hit.cached_in = {}
    assert judged(tmp_path, {"base": answered}).variants["base"].probes["tiers"].verdict == "error"


def test_a_fail_does_not_say_that_text_is_spared(tmp_path):
    case = "a cached prompt with another salt"
    assert check_with(tmp_path, case, cached_tokens=64).on_images is None
