"""The keys under which format 1 stored probe replies, and which requests its releases had.

A format-1 key is a hash of a scene, spelled as Python then printed it. A hash can't be upgraded by
itself, so the old key is worked out from the scene's plain form whenever that scene is asked.
Everything here describes released files, and must never change.
"""

import hashlib
import re
from collections.abc import Iterable
from typing import Any

Data = dict[str, Any]

PROBES = (
    *("text", "image", "colours", "jpeg", "same-text", "multi-image", "prefix", "repeat"),
    *("chunk-edge", "buckets", "window", "image-sizes", "concurrent", "dp-ranks", "long-answer"),
    *("decode", "second-turn", "sampling", "place", "long-prompt", "video", "many-images"),
    "traffic",
)
# A scene with one of these cases came after the first releases, and is not optional.
LATER_CASES = (
    "images of one colour",
    "JPEG images",
    "prompts with the same text and another image, a page long",
    "prompts with equal totals of image tokens, split differently",
    "prompts that hit a whole page of the prefix cache",
    "prompts that go on from a cached recurrent state",
    "repeated prompts, a page long",
    "images that share a batch with text-only requests",
    "the middle of long answers",
    "one of many distinct images",
)

_KEY_OF_A_REPLY = re.compile(r".+-[0-9a-f]{8}-\d+")
# By type: the fields that were always spelled, with their defaults.
_ALWAYS: dict[str, Data] = {
    "Scene": {"probe": "", "asks": [], "controlled": True, "is_control": False},
    "Ask": {
        "parts": [],
        "expected": [],
        "case": "",
        "length": None,
        "max_tokens": 16,
        "cache": None,
        "wave": None,
        "rank": 0,
        "echo": None,
    },
    "Picture": {"words": [], "size": [448, 448], "background": "white"},
    "Clip": {"words": [], "size": [448, 224], "texture": 0},
    "Filler": {"seed": "", "words": 1},
}
# By type: the fields that were spelled only where they were set.
_WHERE_SET = {
    "Ask": ("after", "delay", "streams", "has_logprobs", "gives_up", "seed", "bias"),
    "Picture": ("saved_as", "is_turned", "columns", "texture", "patch"),
}
_NEVER_SPELLED = ("type", "has_copies")


class _NewerError(Exception):
    """The scene has a type or a field that format 1 lacked."""


def key_of(scene: Data) -> str | None:
    """Return the key that format 1 gave this scene, or None if it could not have asked it."""
    try:
        spelling = _spell(scene)
    except _NewerError:
        return None
    digest = hashlib.sha256(spelling.encode()).hexdigest()
    return f"{scene['probe']}-{digest[:8]}"


def are_format_1(reply_keys: Iterable[str]) -> bool:
    """Say whether there are any of these keys, and format 1 made them all."""
    keys = list(reply_keys)
    return bool(keys) and all(_KEY_OF_A_REPLY.fullmatch(key) for key in keys)


def _spell(value: Any) -> str:
    if isinstance(value, dict):
        return _spell_record(value)
    if not isinstance(value, list):
        return repr(value)
    items = [_spell(item) for item in value]
    if len(items) == 1:
        return f"({items[0]},)"
    return f"({', '.join(items)})"


def _spell_record(record: Data) -> str:
    """Spell a scene, a request or a part of a prompt. Raises _NewerError."""
    type_name = record["type"]
    if type_name not in _ALWAYS:
        raise _NewerError
    always = _ALWAYS[type_name]
    where_set = _WHERE_SET.get(type_name, ())
    if not set(record) <= {*always, *where_set, *_NEVER_SPELLED}:
        raise _NewerError
    fields = []
    for name, default in always.items():
        fields.append(f"{name}={_spell(record.get(name, default))}")
    for name in where_set:
        if name == "saved_as" and record.get(name) == "JPEG":
            fields.append("as_jpeg=True")
        elif name in record:
            fields.append(f"{name}={_spell(record[name])}")
    return f"{type_name}({', '.join(fields)})"
