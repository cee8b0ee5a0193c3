"""Under decoder replay, SGLang takes none of a prompt's last 128 tokens from its prefix cache."""

import json

import pytest
import yaml

from graphgate.steps.probes.sizes import Sizes
from made_runs import scenes_of
from support import SCRIPTED, SERVER, scripted

pytestmark = pytest.mark.usefixtures("no_shrinking")

REPLAY = "enable-decoder-swa-bounded-replay"
CACHE_PROBES = ["same-text", "prefix", "repeat"]
LIKE_V41 = {"page_size": 256, "sliding_window": 128, "enable_cache_report": True}


def cached_tokens(variant):
    """Returns the largest hit of each cache probe."""
    hits = []
    for probe in variant.probes.values():
        hits += [one.facts["cached"] for one in probe.findings if one.kind == "cache_hit"]
    return hits


@pytest.mark.slow
def test_the_gb300_suites_replay_variants_hit_the_cache(project):
    env = {"PYTHONPATH": str(SCRIPTED), "SCRIPT": json.dumps({"resolves": LIKE_V41})}
    suite = {
        "extends": "deepseek-v41-flash-gb300",
        "server": {"command": SERVER, "env": env},
        "probes": CACHE_PROBES,
    }
    project.file.write_text(yaml.safe_dump(suite))
    names = ["tp4-ep4", "replay-bcg", "trtllm-replay-bcg", "encoder-replay-bcg"]
    result = project.run(variants=names, evals=["none"])
    assert result.verdict == "pass", result.reason
    for name in names:
        assert cached_tokens(result.variants[name]) == [256, 256, 256]


@pytest.mark.slow
def test_a_baseline_that_opts_out_answers_for_a_variant_that_replays_by_default(project):
    variants = {
        "base": scripted({REPLAY: False}, resolves=LIKE_V41),
        "silent": scripted(resolves=LIKE_V41 | {"enable_decoder_swa_bounded_replay": True}),
    }
    project.write("v41/config.json", json.dumps({"model_type": "deepseek_v41"}))
    project.suite(variants, probes=["repeat"], model="./v41")
    silent = project.run().variants["silent"]
    assert silent.verdict == "pass", silent.reason
    assert cached_tokens(silent) == [256]


@pytest.mark.slow
def test_a_server_that_replays_unasked_gets_prompts_that_can_hit(project):
    live = LIKE_V41 | {"enable_decoder_swa_bounded_replay": True}
    project.suite({"base": scripted(resolves=live)}, probes=["repeat"])
    assert cached_tokens(project.run().variants["base"]) == [256]


@pytest.mark.slow
def test_a_hit_that_stops_short_of_the_image_is_no_evidence_under_replay_either(project):
    server = scripted({REPLAY: True, "page-size": 64}, fault="short-hits")
    project.suite({"base": server}, probes=["repeat"])
    probe = project.run().variants["base"].probes["repeat"]
    assert [one.kind for one in probe.findings] == ["cache_missed"]


@pytest.mark.slow
def test_a_pool_of_sliding_windows_is_hit_on_the_third_visit(project):
    project.write("local/config.json", json.dumps({"model_type": "x", "sliding_window": 128}))
    server = scripted({"enable-cache-report": True}, resolves={"sliding_window": 128})
    project.suite({"base": server}, probes=["prefix"], model="./local")
    (hit,) = cached_tokens(project.run().variants["base"])
    assert hit > 256


@pytest.mark.slow
def test_a_second_turn_hits_the_cache_under_replay(project):
    server = scripted({REPLAY: True}, resolves=LIKE_V41, fault="second-turn")
    project.suite({"base": server}, probes=["second-turn"])
    assert project.run().verdict == "fail"


def test_the_other_prompts_that_are_meant_to_hit_have_room_for_it():
    sizes = Sizes(82, 62, 512, 128, 1, 4090, page=256, requests=100, never_cached=128)
    (many,) = scenes_of("many-images", sizes)
    assert min(ask.length for ask in many.asks) >= 256 + 128
    lengths = []
    for scene in scenes_of("traffic", sizes):
        for ask in scene.asks:
            if (
                ask.case
                == "a prompt that leaves a cached one exactly at the page edge at 256 tokens"
            ):
                lengths.append(ask.length)
    assert min(lengths) >= 256 + 128
