"""The fewer requests that the probes ask in a rehearsal."""

from dataclasses import replace

import pytest

from graphgate.engine.tiers import Tiers
from graphgate.steps.probes.records import ProbeState
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.table import PROBES
from made_runs import TWIN, judged, probe, scenes_of

WHOLE = Sizes(
    plain=78,
    image=58,
    chunk=512,
    window=128,
    ranks=4,
    context=8192,
    page=256,
    never_cached=128,
    buckets=(32, 64, 128, 256, 512),
    drift_only=True,
    indexed=1280,
    efforts=("default", "low"),
    requests=6,
    adapters=("a",),
    tiers=Tiers(2048, 4096, has_store=True),
)
REHEARSED = replace(WHOLE, is_rehearsal=True)
ASKED = [name for name in PROBES if name not in ("video", "many-images", "keys", "endpoints")]


@pytest.mark.parametrize("name", ASKED)
def test_a_request_is_compared_only_with_one_of_the_same_prompt_in_its_scene(name):
    scenes = scenes_of(name, REHEARSED)
    assert scenes
    for scene in scenes:
        for ask in scene.asks:
            assert ask.echo is None or scene.asks[ask.echo].parts == ask.parts


@pytest.mark.parametrize("name", ["same-text", "prefix", "repeat"])
def test_a_cache_probe_still_has_a_request_that_must_hit(name):
    asks = []
    for scene in scenes_of(name, REHEARSED):
        asks += scene.asks
    assert any(ask.cached for ask in asks)


def test_only_the_general_probe_is_repeated_and_has_controls():
    doubled = set()
    for name in ASKED:
        if any(scene.controlled or scene.is_repeated for scene in scenes_of(name, REHEARSED)):
            doubled.add(name)
    assert doubled == {"image"}


def test_many_images_is_left_out_with_its_reason():
    scenes, why = PROBES["many-images"].scenes_for([REHEARSED], ProbeState())
    assert not scenes
    assert "rehearsal" in why


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"is_repeated": False}, "pass"),
        ({"is_repeated": False, "steps": []}, "error"),
        ({}, "error"),
    ],
)
def test_a_baseline_that_is_asked_once_still_needs_log_probabilities(tmp_path, fields, verdict):
    once = [reply for reply in probe("text", **fields) if not reply.attempt]
    assert judged(tmp_path, {"base": once}, **TWIN).verdict == verdict
