"""Stored replies and references are found by these keys, and were asked with these words.

If one changes, every stored probe is orphaned.
"""

import hashlib
from dataclasses import replace

import pytest

from graphgate.common.drawing import Picture
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import catalogue
from graphgate.suite.schema import PROBES

SHAPE = Sizes(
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


RECENT = {
    "colours": ("8691a82b", "a06663a5"),
    "jpeg": ("f6ac0c61", "19529f8c"),
    "same-text": ("4bef896d 0b6009d2", "fd5b9295"),
    "multi-image": ("86110ef9 8a6a7299", "d6f73519"),
    "prefix": ("8ff70688 1647421e", "566c251d"),
    "repeat": ("f54ecaa4 5d24f9f2", "42965498"),
    "concurrent": ("2b59ac93 4b3f4b19", "6f6ec77a"),
    "decode": ("7b4360bc fa174b28", "1aa48745"),
    "many-images": ("6b3e7c39", "2b41c14b"),
}


def keys_and_words(name, recent):
    found, words = [], ""
    for scene in catalogue.for_probe(name, [SHAPE], sees_images=True)[0]:
        if scene.is_recent == recent and not scene.is_optional:
            found += (
                [scene, scene.control([200] * len(scene.asks))] if scene.controlled else [scene]
            )
    for scene in found:
        for ask in scene.asks:
            words += "".join(str(part) for part in ask.parts if not isinstance(part, Picture))
    keys = " ".join(scene.key.removeprefix(f"{name}-") for scene in found)
    return keys, hashlib.sha256(words.encode()).hexdigest()[:8]


@pytest.mark.parametrize("name", PROBES)
def test_keys_and_words_are_as_they_were_released(name):
    nothing = ("", "e3b0c442")
    assert keys_and_words(name, recent=False) == PINNED.get(name, nothing)
    assert keys_and_words(name, recent=True) == RECENT.get(name, nothing)


def test_the_suite_knows_every_probe():
    assert list(catalogue.SCENES) == list(PROBES)


def test_the_optional_scenes_keep_their_keys_too():
    """References hold these. A change to the generator of `traffic` leaves them uncompared."""
    shape = replace(SHAPE, context=32_768, has_video=True, requests=100)
    chosen = [scene for name in PROBES for scene in catalogue.for_probe(name, [shape], True)[0]]
    (newest,) = (scene for scene in chosen if "after a cache hit" in scene.asks[-1].case)
    assert newest.key == "traffic-f7d24e73"
    keys = " ".join(scene.key for scene in chosen if scene.is_optional and scene is not newest)
    assert hashlib.sha256(keys.encode()).hexdigest()[:8] == "55c0adcf"
