"""Stored replies and references are found by these keys, and were asked with these words.

The values are those of the first release. If one changes, every stored probe is orphaned.
"""

import hashlib

import pytest

from graphgate.drawing import Picture
from graphgate.steps.probes import scenes
from graphgate.suite.schema import PROBES

SHAPE = scenes.Shape(
    plain=85, image=64, chunk=400, buckets=(32, 128, 380, 400), window=128, ranks=2, context=4096
)
PINNED = {
    "text": ("066fb34c", "6c906b0b"),
    "image": ("5a5aa282 1a450eab", "12a2fa43"),
    "same-text": ("1959d396 3b601e11", "f6c01c1b"),
    "multi-image": ("b1ee7c47 1b6f3c0f", "44647337"),
    "prefix": ("f1d3e4a8 3021d278", "e6bb188f"),
    "repeat": ("36d95a26 b0da2e3a", "2f848d63"),
    "chunk-edge": ("51a4e71d 13333bcf", "818f78fc"),
    "buckets": ("a45b6bf8 1b4aa567 94e10f8a ca8cebfc c741d30d bc75d848", "97eaa468"),
    "window": ("155ac7a6 f5900cf6", "a9d33120"),
    "image-sizes": ("fd81d0ee 875508a7", "3aba0c72"),
    "concurrent": ("0e9c33c8 29baec9a", "9a40d19d"),
    "dp-ranks": ("d049c102 122537d4", "62a530c3"),
    "long-answer": ("1466392f cf67d329 676850ef", "ced4692c"),
}


@pytest.mark.parametrize("name", PINNED)
def test_keys_and_words_are_those_of_the_first_release(name):
    found, words = [], ""
    for scene in scenes.for_probe(name, [SHAPE], sees_images=True)[0]:
        found += [scene, scene.control([200] * len(scene.asks))] if scene.controlled else [scene]
    for scene in found:
        for ask in scene.asks:
            words += "".join(str(part) for part in ask.parts if not isinstance(part, Picture))
    keys, digest = PINNED[name]
    assert [scene.key for scene in found] == [f"{name}-{key}" for key in keys.split()]
    assert hashlib.sha256(words.encode()).hexdigest()[:8] == digest


def test_the_suite_knows_every_probe():
    assert tuple(scenes.PROBES) == PROBES
