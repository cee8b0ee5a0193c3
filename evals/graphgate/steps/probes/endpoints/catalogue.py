"""What `endpoints` asks: the conversations and the variations of catalogue.yaml, as scenes."""

import functools
import json
from collections.abc import Iterator
from dataclasses import dataclass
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
SWITCHES = "the chat request's switches"
_FILE = Path(__file__).with_suffix(".yaml")
_IMAGE = "$IMAGE"
_PICTURE = Picture((WORDS[0],))


@dataclass(frozen=True)
class Topic:
    """What one scene is about. With no variations, every endpoint is asked the conversation."""

    conversation: Body  # the fields of a chat request
    endpoint: str = ""  # the name of the one that is asked the variations
    variations: dict[str, Body] | None = None  # by name: fields that replace the conversation's


@functools.cache
def topics() -> dict[str, Topic]:
    """Return each scene's topic, by its name."""
    written = yaml.safe_load(_FILE.read_bytes())
    by_name = {name: Topic(fields) for name, fields in written["conversations"].items()}
    plain = by_name[PLAIN].conversation
    for endpoint, variations in written["variations"].items():
        by_name[f"what only {endpoint} takes"] = Topic(plain, endpoint, variations)
    by_name[SWITCHES] = Topic(plain)
    return by_name


def scenes(_sizes: Sizes) -> Iterator[Scene]:
    """Give each topic a scene with one request. What follows it depends on the server's reply."""
    for name, topic in topics().items():
        parts: list[Part] = [files.digest_of([topic.conversation, topic.variations])]
        if shows_an_image(topic.conversation):
            parts.append(_PICTURE)
        ask = Ask(tuple(parts), (), name)
        yield Scene((ask,), controlled=False, for_oracle=False, is_repeated=False)


def shows_an_image(fields: Body) -> bool:
    return _IMAGE in json.dumps(fields)


def with_the_image(fields: Body) -> Any:
    """Put an image's URL wherever the fields name it."""
    return json.loads(json.dumps(fields).replace(_IMAGE, _image_url()))


@functools.cache
def _image_url() -> str:
    return drawing.data_url(*drawing.encoded(_PICTURE))
