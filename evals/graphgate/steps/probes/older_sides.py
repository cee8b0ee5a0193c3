"""Lets a run meet probe replies that an older graphgate stored, in a reference or a run folder.

Such replies may be stored under other keys, and may lack requests that are asked today.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from graphgate.steps.probes.records import ProbeReply, scene_of
from graphgate.steps.probes.scene import Scene, plain_form
from graphgate.store import legacy_keys
from graphgate.store.records import BaselineReply


def former_key(scene: Scene) -> str | None:
    """Return the key that older releases stored this scene under, if they could have asked it."""
    return legacy_keys.key_of(plain_form(scene))


def as_stored(scene: Scene, stored_scenes: Collection[str]) -> Scene:
    """Return the scene under its former key, if a resumed run has stored it under that.

    It is then not asked again, so the replies that were once given stand.
    """
    key = former_key(scene)
    if key in stored_scenes:
        return replace(scene, stored_as=key)
    return scene


def under_our_keys(
    theirs: dict[str, BaselineReply], our_scenes: Collection[str], former_keys: Mapping[str, str]
) -> dict[str, BaselineReply]:
    """Return another side's replies, each under whichever of its scene's two keys we use."""
    our_key_of = {}
    for key, former in former_keys.items():
        if key in our_scenes:
            our_key_of[former] = key
        elif former in our_scenes:
            our_key_of[key] = former
    renamed = {}
    for reply_key, reply in theirs.items():
        scene = scene_of(reply_key)
        index = reply_key.removeprefix(scene)
        renamed[our_key_of.get(scene, scene) + index] = reply
    return renamed


def scenes_too_new(
    ours: list[ProbeReply],
    their_keys: Collection[str],
    their_probes: Collection[str] | None,
    former_keys: Mapping[str, str],
) -> set[str]:
    """Return those of our scenes that did not yet exist when the other side was recorded.

    `their_keys` are those of its replies, as it stored them. `their_probes` are all the probes of
    the release that recorded it, where it says so.
    """
    too_new = set()
    if legacy_keys.are_format_1(their_keys):
        their_probes = legacy_keys.PROBES
        too_new = _too_new_for_format_1(ours, their_keys, former_keys)
    for reply in ours:
        if their_probes is not None and reply.probe not in their_probes:
            too_new.add(reply.scene)
    return too_new


def _too_new_for_format_1(
    ours: list[ProbeReply], their_keys: Collection[str], former_keys: Mapping[str, str]
) -> set[str]:
    """Return our scenes that came after the first releases, unless the other side has any of them.

    Format 1 does not say which release wrote it, so that is the only way to tell.
    """
    their_scenes = {scene_of(key) for key in their_keys}
    later_scenes = set()
    for reply in ours:
        if reply.case in legacy_keys.LATER_CASES:
            if former_keys.get(reply.scene, reply.scene) in their_scenes:
                return set()
            later_scenes.add(reply.scene)
    return later_scenes
