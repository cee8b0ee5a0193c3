"""What `endpoints` asks: the conversations and the variations of catalogue.yaml, as scenes."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from graphgate.common import drawing, files
from graphgate.common.drawing import WORDS, Picture
from graphgate.engine.replies import Body
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import Part

PLAIN = "plain text"  # the conversation that variations start from
VARIATIONS = "plain text before its variations"
SWITCHES = "plain text with no switch"
_FILE = Path(__file__).with_suffix(".yaml")
_IMAGE = "$IMAGE"
_PICTURE = Picture((WORDS[0],))


@functools.cache
def _written() -> dict[str, Any]:
    return dict(yaml.safe_load(_FILE.read_bytes()))


def conversations() -> dict[str, Body]:
    """Return the fields of each scene's first request, by the scene's name."""
    by_name = dict(_written()["conversations"])
    return by_name | dict.fromkeys((VARIATIONS, SWITCHES), by_name[PLAIN])


def variations(endpoint: str, with_images: bool) -> dict[str, Body]:
    """Return what only this endpoint takes, by name: fields that replace those of plain text."""
    by_name = {}
    for name, fields in _written()["variations"].get(endpoint, {}).items():
        if with_images or not _shows_an_image(fields):
            by_name[name] = with_the_image(fields)
    return by_name


def scenes(_sizes: Sizes) -> Iterator[Scene]:
    """Give each scene one request. What follows it depends on the server's reply."""
    for name, conversation in conversations().items():
        parts: list[Part] = [files.digest_of(_written())]
        if _shows_an_image(conversation):
            parts.append(_PICTURE)
        ask = Ask(tuple(parts), (), name)
        yield Scene((ask,), controlled=False, for_oracle=False, is_repeated=False)


def _shows_an_image(fields: Body) -> bool:
    return _IMAGE in json.dumps(fields)


def with_the_image(fields: Body) -> Any:
    """Put an image's URL wherever the fields name it."""
    return json.loads(json.dumps(fields).replace(_IMAGE, _image_url()))


@functools.cache
def _image_url() -> str:
    return drawing.data_url(*drawing.encoded(_PICTURE))
