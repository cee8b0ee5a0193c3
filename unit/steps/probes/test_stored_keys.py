"""Stored replies and references are found by these keys, and were asked with these words.

If one changes, every stored probe is orphaned.
"""

import hashlib
from dataclasses import dataclass, replace

import pytest

from graphgate.common.drawing import Picture
from graphgate.steps.probes import scene as scenes
from graphgate.steps.probes.older_sides import former_key
from graphgate.steps.probes.scene import Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.store import legacy_keys
from made_runs import scenes_of

SHAPE = Sizes(
    plain=85, image=64, chunk=400, buckets=(32, 128, 380, 400), window=128, ranks=2, context=4096
)
WITH_ALL_SCENES = replace(SHAPE, context=32_768, has_video=True, requests=100)
# By probe: the keys that format 1 gave its scenes, and a digest of their words.
OF_THE_FIRST_RELEASE = {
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


OF_LATER_RELEASES = {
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


def digest(text):
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def with_controls(made):
    both = []
    for scene in made:
        both.append(scene)
        if scene.controlled:
            both.append(scene.control([200] * len(scene.asks)))
    return both


def former_keys_and_words(name, came_later):
    keys = []
    words = ""
    for scene in with_controls(scenes_of(name, SHAPE)):
        is_later = any(ask.case in legacy_keys.LATER_CASES for ask in scene.asks)
        if scene.is_optional or is_later != came_later:
            continue
        keys.append(former_key(scene).removeprefix(f"{name}-"))
        for ask in scene.asks:
            words += "".join(str(part) for part in ask.parts if not isinstance(part, Picture))
    return " ".join(keys), digest(words)


def released_scenes():
    made = []
    for name in legacy_keys.PROBES:
        made += scenes_of(name, WITH_ALL_SCENES)
    # The newer scenes of `traffic` follow its table of draws.
    return [scene for scene in made if not scene.asks[0].has_exact_cap]


@pytest.mark.parametrize("name", legacy_keys.PROBES)
def test_the_former_keys_and_the_words_are_as_they_were_released(name):
    nothing = ("", digest(""))
    assert former_keys_and_words(name, False) == OF_THE_FIRST_RELEASE.get(name, nothing)
    assert former_keys_and_words(name, True) == OF_LATER_RELEASES.get(name, nothing)


def test_the_optional_scenes_have_their_former_keys_too():
    """References hold these. A change to the generator of `traffic` leaves them uncompared."""
    keys = [former_key(scene) for scene in released_scenes() if scene.is_optional]
    keys.remove("traffic-f7d24e73")
    assert digest(" ".join(keys)) == "55c0adcf"


def test_todays_keys_stay_as_they_are():
    keys = [scene.key for scene in with_controls(released_scenes())]
    assert keys[0] == "text-e713457c1fee"
    assert digest(" ".join(keys)) == "9c51c60c"


@dataclass(frozen=True)
class Ask(scenes.Ask):
    """As it may be in a later release."""

    presence_penalty: float = 0


def in_a_later_release(scene, **fields):
    return Scene(tuple(Ask(**vars(ask), **fields) for ask in scene.asks), probe=scene.probe)


def test_a_new_field_at_its_default_changes_no_key():
    (scene,) = scenes_of("image", SHAPE)
    assert in_a_later_release(scene).key == scene.key
    assert former_key(in_a_later_release(scene)) == "image-5a5aa282"


def test_a_request_that_uses_a_new_field_is_never_taken_for_an_old_one():
    (scene,) = scenes_of("image", SHAPE)
    changed = in_a_later_release(scene, presence_penalty=1)
    assert changed.key != scene.key
    assert former_key(changed) is None
