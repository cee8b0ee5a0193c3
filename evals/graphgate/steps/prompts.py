"""The steps' prompts, and how they are stretched to an exact number of tokens on a live server."""

import contextlib
import itertools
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

READ = "What word is written in the image? Answer with the word only."
_ONE_WORD = "The card says TIGER. What word is written on the card? Answer with the word only."
_CURT, _ROOM_TO_THINK = 8, 1024  # tokens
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
    """Neighbouring texts are joined here, as each chat template would join them its own way."""
    found: list[dict[str, object]] = []
    for is_text, group in itertools.groupby(parts, lambda part: isinstance(part, str | Filler)):
        if is_text:
            found.append({"type": "text", "text": "".join(map(str, group))})
            continue
        for part in group:
            if isinstance(part, Picture):
                found.append(drawing.image_part(*drawing.encoded(part)))
            elif isinstance(part, Clip):
                found.append(drawing.video_part(part))
    return found[0]["text"] if len(found) == 1 and "text" in found[0] else found


def cold(*parts: Part, max_tokens: int = 1, rank: int | None = None) -> replies.Body:
    """A greedy request that shares the prefix cache with no other."""
    return replies.greedy(content(parts), max_tokens, uuid.uuid4().hex, rank)


async def room_to_think(server: Server, sampling: replies.Body) -> int:
    """What to add to a short cap: nothing, unless the model says much before a one-word answer."""
    room = min(_ROOM_TO_THINK, (server.info.context or 2**20) // 2)
    body = replies.asking([{"role": "user", "content": _ONE_WORD}], sampling) | {"max_tokens": room}
    with contextlib.suppress(RequestError):  # the requests that count will meet it too
        reply = await server.client.chat(body)
        if reply.finish_reason != "length" and (reply.reasoning or reply.completion_tokens > _CURT):
            return room
    return 0


def shape(parts: tuple[Part, ...]) -> tuple[Part, ...]:
    """Prompts of one shape have as many tokens."""
    return tuple(map(_stripped, parts))


def _stripped(part: Part) -> Part:
    """Without what makes no difference to its length."""
    if isinstance(part, Picture):
        return Picture(("RULER",), part.size)
    return replace(part, seed="") if isinstance(part, Filler) else part


class Ruler:
    """Counts tokens by asking the server, so that no tokenizer is needed here."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._counts: dict[tuple[Part, ...], int] = {}

    async def tokens(self, *parts: Part) -> int:
        alike = shape(parts)
        if alike not in self._counts:
            reply = await self._client.chat(cold(*alike))
            self._counts[alike] = reply.prompt_tokens
        return self._counts[alike]

    async def fit(self, parts: tuple[Part, ...], length: int | None) -> tuple[Part, ...]:
        """The parts, with the missing tokens shared among their fillers."""
        fillers = sum(isinstance(part, Filler) for part in parts)
        if not (length and fillers):
            return parts
        per_word = (await self.tokens(Filler("", 65)) - await self.tokens(Filler(""))) / 64
        missing = max(0, round((length - await self.tokens(*parts)) / (per_word or 1)))
        fitted = []
        for part in parts:
            if isinstance(part, Filler):
                share = math.ceil(missing / fillers)
                missing, fillers = missing - share, fillers - 1
                part = replace(part, words=part.words + share)
            fitted.append(part)
        return tuple(fitted)
