"""Probe prompts, and how they are stretched to an exact number of tokens on a live server."""

import hashlib
import itertools
import random
import uuid
from dataclasses import dataclass, replace
from typing import Any

from graphgate import drawing
from graphgate.drawing import Picture
from graphgate.engine import replies
from graphgate.engine.client import Client

# One token each in every tokenizer that we know of. The ruler does not rely on that.
_FILLER_WORDS = (
    "the",
    "of",
    "and",
    "to",
    "in",
    "is",
    "it",
    "on",
    "as",
    "at",
    "by",
    "we",
    "or",
    "be",
)


@dataclass(frozen=True)
class Filler:
    """Meaningless words. With the same seed, a longer filler starts with the shorter one."""

    seed: str
    words: int = 1

    def __str__(self) -> str:
        words = random.Random(self.seed).choices(_FILLER_WORDS, k=self.words)
        return "".join(f" {word}" for word in words) + "\n"


Part = str | Picture | Filler


@dataclass(frozen=True)
class Ask:
    parts: tuple[Part, ...]
    expected: tuple[str, ...]
    case: str
    length: int | None = None  # in tokens; the fillers stretch to reach it
    max_tokens: int = 16
    cache: int | None = None  # asks with the same number share the prefix cache; None is cold
    wave: int | None = None  # neighbours with the same number are sent at once
    rank: int = 0  # the DP rank; pinned, so that a cache hit or a bad rank is no matter of luck
    echo: int | None = None  # the index of the same prompt, asked another way

    @property
    def shown(self) -> list[str]:
        return [word for part in self.parts if isinstance(part, Picture) for word in part.words]


@dataclass(frozen=True)
class Scene:
    """Requests whose order matters, and that are always asked together."""

    probe: str
    asks: tuple[Ask, ...]
    controlled: bool = True  # whether a text copy of it is asked too
    is_control: bool = False

    @property
    def key(self) -> str:
        return f"{self.probe}-{hashlib.sha256(repr(self).encode()).hexdigest()[:8]}"

    @property
    def has_images(self) -> bool:
        return any(isinstance(part, Picture) for ask in self.asks for part in ask.parts)

    def control(self, lengths: list[int]) -> "Scene":
        """The same requests, in the same order and of the same lengths, with text for images."""
        asks = (
            replace(
                ask, parts=tuple(p for part in ask.parts for p in _as_text(part)), length=length
            )
            for ask, length in zip(self.asks, lengths, strict=True)
        )
        return Scene(self.probe, tuple(asks), controlled=False, is_control=True)


def _as_text(part: Part) -> tuple[Part, ...]:
    if isinstance(part, Picture):
        return Filler(repr(part)), f"The card says {' '.join(part.words)}.\n"
    return (part.replace("image", "card") if isinstance(part, str) else part,)


def content(parts: tuple[Part, ...]) -> Any:
    """Neighbouring texts are joined here, as each chat template would join them its own way."""
    found: list[dict[str, object]] = []
    for is_picture, group in itertools.groupby(parts, lambda part: isinstance(part, Picture)):
        if is_picture:
            found += [drawing.image_part(drawing.png(p)) for p in group if isinstance(p, Picture)]
        else:
            found.append({"type": "text", "text": "".join(map(str, group))})
    return found[0]["text"] if len(found) == 1 and "text" in found[0] else found


class Ruler:
    """Counts tokens by asking the server, so that no tokenizer is needed here."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._counts: dict[tuple[Part, ...], int] = {}

    async def tokens(self, *parts: Part) -> int:
        alike = tuple(
            Picture(("RULER",), part.size) if isinstance(part, Picture)
            else replace(part, seed="") if isinstance(part, Filler)
            else part
            for part in parts
        )  # fmt: skip
        if alike not in self._counts:
            reply = await self._client.chat(replies.greedy(content(alike), 1, uuid.uuid4().hex))
            self._counts[alike] = reply.prompt_tokens
        return self._counts[alike]

    async def fit(self, parts: tuple[Part, ...], length: int | None) -> tuple[Part, ...]:
        """The parts, with the missing tokens shared among their fillers."""
        fillers = sum(isinstance(part, Filler) for part in parts)
        if not (length and fillers):
            return parts
        per_word = (await self.tokens(Filler("", 65)) - await self.tokens(Filler(""))) / 64
        missing = max(0, round((length - await self.tokens(*parts)) / (per_word or 1)))
        shares = (missing // fillers + (i < missing % fillers) for i in range(fillers))
        return tuple(
            replace(part, words=part.words + next(shares)) if isinstance(part, Filler) else part
            for part in parts
        )
