"""The steps' prompts, and how they are stretched to an exact number of tokens on a live server."""

import math
import random
import uuid
from dataclasses import dataclass, replace
from typing import Any

from graphgate.common import drawing
from graphgate.common.drawing import Clip, Picture
from graphgate.engine import replies
from graphgate.engine.client import Client
from graphgate.errors import RequestError
from graphgate.launch.server import Server

# That are asked. With the model itself, that is one more than SGLang has slots for by default.
MOST_ADAPTERS = 8
READ = "What word is written in the image? Answer with the word only."
_ONE_WORD = "The card says TIGER. What word is written on the card? Answer with the word only."
# In tokens:
UNKNOWN_CONTEXT = 2**20  # is taken for a server that does not tell its context length
_CURT = 8  # the longest one-word answer of a model that does not think
_ROOM_TO_THINK = 1024
_SAMPLE_WORDS = 64  # the ruler measures so many filler words, to learn how long one is
# One token each in every tokenizer that we know of. The ruler does not rely on that.
_FILLER_WORDS = "the of and to in is it on as at by we or be".split()  # noqa: SIM905


@dataclass(frozen=True)
class Filler:
    """Meaningless words. With the same seed, a longer filler starts with the shorter one."""

    seed: str
    words: int = 1

    def __str__(self) -> str:
        words = random.Random(self.seed).choices(_FILLER_WORDS, k=self.words)
        return "".join(f" {word}" for word in words) + "\n"


Part = str | Picture | Clip | Filler


def content(parts: tuple[Part, ...]) -> Any:
    """Return the content of a message with these parts: a list, or a string if it is all text.

    Neighbouring texts are joined here, as each chat template would join them its own way.
    """
    items: list[dict[str, Any]] = []
    for part in parts:
        if isinstance(part, Picture):
            items.append(drawing.image_part(*drawing.encoded(part)))
        elif isinstance(part, Clip):
            items.append(drawing.video_part(part))
        elif items and "text" in items[-1]:
            items[-1]["text"] += str(part)
        else:
            items.append({"type": "text", "text": str(part)})
    if len(items) == 1 and "text" in items[0]:
        return items[0]["text"]
    return items


def cold(*parts: Part, max_tokens: int = 1, rank: int | None = None) -> replies.Body:
    """Make a greedy request that shares the prefix cache with no other."""
    return replies.greedy(content(parts), max_tokens, uuid.uuid4().hex, rank)


async def room_to_think(server: Server, sampling: replies.Body) -> int:
    """Return what to add to a short cap: 0, unless the model says much before a one-word answer."""
    room = min(_ROOM_TO_THINK, (server.info.context or UNKNOWN_CONTEXT) // 2)
    body = replies.asking([{"role": "user", "content": _ONE_WORD}], sampling) | {"max_tokens": room}
    try:
        reply = await server.client.chat(body)
    except RequestError:  # the requests that count will meet it too
        return 0
    if reply.finish_reason != "length" and (reply.reasoning or reply.completion_tokens > _CURT):
        return room
    return 0


def shape(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """Strip a prompt of all that makes no difference to its count of tokens."""
    stripped: list[Part] = []
    for part in parts:
        if isinstance(part, Picture):
            stripped.append(Picture(("RULER",), part.size))
        elif isinstance(part, Filler):
            stripped.append(replace(part, seed=""))
        else:
            stripped.append(part)
    return tuple(stripped)


class Ruler:
    """Counts tokens by asking the server, so that no tokenizer is needed here."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._counts: dict[tuple[Part, ...], int] = {}

    async def tokens(self, *parts: Part) -> int:
        """Count a prompt's tokens. The server is asked once for each shape of prompt."""
        its_shape = shape(parts)
        if its_shape not in self._counts:
            reply = await self._client.chat(cold(*its_shape))
            self._counts[its_shape] = reply.prompt_tokens
        return self._counts[its_shape]

    async def fit(self, parts: tuple[Part, ...], length: int | None) -> tuple[Part, ...]:
        """Stretch a prompt to this many tokens, by sharing what it lacks among its fillers."""
        fillers_left = sum(isinstance(part, Filler) for part in parts)
        if not (length and fillers_left):
            return parts
        tokens_per_word = await self._tokens_per_word()
        missing_tokens = length - await self.tokens(*parts)
        missing_words = max(0, round(missing_tokens / tokens_per_word))
        fitted = []
        for part in parts:
            if isinstance(part, Filler):
                share = math.ceil(missing_words / fillers_left)
                part = replace(part, words=part.words + share)
                missing_words -= share
                fillers_left -= 1
            fitted.append(part)
        return tuple(fitted)

    async def _tokens_per_word(self) -> float:
        longer = await self.tokens(Filler("", 1 + _SAMPLE_WORDS))
        shorter = await self.tokens(Filler("", 1))
        if longer == shorter:  # the server does not count its tokens
            return 1
        return (longer - shorter) / _SAMPLE_WORDS
