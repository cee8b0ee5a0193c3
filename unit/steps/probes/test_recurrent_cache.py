"""The probes of the prefix cache, on a model with recurrent state, such as Qwen3.5."""

from collections import defaultdict
from dataclasses import replace
from itertools import takewhile

import pytest

from graphgate.common.drawing import Picture
from graphgate.engine.server_info import ServerInfo
from graphgate.steps.probes.asking.measuring import is_recurrent
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import Filler
from made_runs import scenes_of

ATTENDING = Sizes(plain=85, image=64, chunk=512, window=128, ranks=1, context=4096)
RECURRENT = replace(ATTENDING, recurrent=True)
GRID = 64


def tokens_of(ask, ending):
    """A word is a token, and the first filler stretches to the ask's length."""
    tokens = []
    for part in ask.parts:
        is_image = isinstance(part, Picture)
        tokens += [repr(part)] * RECURRENT.image if is_image else str(part).split()
    tokens += ["ending"] * ending
    is_stretched = ask.length and isinstance(ask.parts[0], Filler)
    return ["filler"] * (ask.length - len(tokens) if is_stretched else 0) + tokens


def hits(scene, ending):
    """As in SGLang, a prefill saves one state: where it branched, or else near its end."""
    caches = defaultdict(dict)  # each has its prompts, and after how many tokens each saved
    for ask in scene.asks:
        prompt, cache = tuple(tokens_of(ask, ending)), caches[ask.cache]
        hit = branch = 0
        for earlier, saved in cache.items():
            shared = sum(takewhile(bool, map(str.__eq__, prompt, earlier)))
            hit = max(hit, saved if saved <= shared else 0)
            branch = max(branch, shared // GRID * GRID)
        cache.setdefault(prompt, branch if branch > hit else len(prompt) // GRID * GRID)
        yield ask, hit


@pytest.mark.parametrize("ending", [5, 40])  # of the chat template, in tokens
@pytest.mark.parametrize("probe", ["same-text", "prefix", "repeat"])
def test_a_hit_is_demanded_and_only_where_a_healthy_server_has_one(probe, ending):
    asked = [pair for scene in scenes_of(probe, RECURRENT) for pair in hits(scene, ending)]
    assert any(ask.cached for ask, _ in asked)
    assert [(ask.cached, hit) for ask, hit in asked if hit < ask.cached] == []


def test_every_scene_of_other_models_is_still_asked():
    usual, recurrent = ([s.key for s in scenes_of("prefix", z)] for z in (ATTENDING, RECURRENT))
    assert recurrent[:-1] == usual


@pytest.mark.parametrize(
    ("said", "config", "expected"),
    [
        (True, {}, True),
        (None, {}, False),
        (False, {"layer_types": ["sliding_attention", "full_attention"]}, False),
        (False, {"text_config": {"layer_types": ["linear_attention", "full_attention"]}}, True),
    ],
)
def test_the_server_or_the_config_tells_of_recurrent_state(said, config, expected):
    assert is_recurrent(ServerInfo(uses_mamba_radix_cache=said), config) == expected
