"""A scene: a few probe requests, and the key that their replies are stored under."""

import hashlib
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from graphgate.common.drawing import Clip, Picture
from graphgate.steps.prompts import Filler, Part

_AS_JPEG = "saved_as='JPEG'", "as_jpeg=True"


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
    like: int | None = None  # the index of a prompt with the same answer, and other pixels
    cached: int = 0  # the tokens that must come from the prefix cache, or it tested nothing
    after: int | None = None  # the index of the request whose conversation it goes on with
    delay: float = 0  # seconds after the start of its wave
    streams: bool = False
    has_logprobs: bool = True
    gives_up: float | None = None  # the seconds after which it is cancelled
    seed: int | None = None  # it is sampled, and not greedy
    bias: tuple[int, int] | None = None  # a token's id, and what is added to its logit

    @property
    def shown(self) -> list[str]:
        """The words in its images, or the colours of those that have none."""
        found: list[str] = []
        for part in self.parts:
            if isinstance(part, Picture):
                found += part.words or [part.background.upper()]
            elif isinstance(part, Clip):
                found += part.words
        return found


@dataclass(frozen=True)
class Scene:
    """Requests whose order matters, and that are always asked together."""

    probe: str
    asks: tuple[Ask, ...]
    controlled: bool = True  # whether a text copy of it is asked too
    is_control: bool = False
    is_recent: bool = False  # references from the first releases lack it
    is_optional: bool = False  # it is compared only with a side that has answered it
    # Not if it would take long, or if transformers prepares its input otherwise.
    for_oracle: bool = True
    only_warns: bool = False  # of drift, unless the other side answers `like` prompts alike

    @cached_property
    def key(self) -> str:
        """Stored replies and references are found by this, so it must never change."""
        return f"{self.probe}-{hashlib.sha256(self._spelling().encode()).hexdigest()[:8]}"

    def _spelling(self) -> str:
        asks = _spell_tuple(map(_spell_ask, self.asks))
        flags = f"controlled={self.controlled}, is_control={self.is_control}"
        return f"Scene(probe={self.probe!r}, asks={asks}, {flags})"

    @property
    def has_images(self) -> bool:
        return any(isinstance(part, Picture | Clip) for ask in self.asks for part in ask.parts)

    @property
    def longest(self) -> int:
        """In tokens, the answer included, as far as lengths are set."""
        return max((ask.length or 0) + ask.max_tokens for ask in self.asks)

    def shown(self, index: int) -> list[str]:
        """What a request shows, in its own turn and in those before it."""
        ask = self.asks[index]
        return ([] if ask.after is None else self.shown(ask.after)) + ask.shown

    def waves(self) -> list[list[int]]:
        """The requests' indices, in the groups that are sent at once."""
        waves: list[list[int]] = []
        for index, ask in enumerate(self.asks):
            if index and ask.wave is not None and ask.wave == self.asks[index - 1].wave:
                waves[-1].append(index)
            else:
                waves.append([index])
        return waves

    def control(self, lengths: list[int]) -> "Scene":
        """The same requests, in the same order and of the same lengths, with text for images."""
        asks = []
        for ask, length in zip(self.asks, lengths, strict=True):
            parts = itertools.chain.from_iterable(map(_as_text, ask.parts))
            asks.append(replace(ask, parts=tuple(parts), length=length, cached=0))
        return replace(self, asks=tuple(asks), controlled=False, is_control=True)


def _as_text(part: Part) -> tuple[Part, ...]:
    if isinstance(part, Picture):
        return Filler(spelling(part)), f"The card says {' '.join(part.words)}.\n"
    return (part.replace("image", "card") if isinstance(part, str) else part,)


# What keys and fillers' seeds are hashed from. It looks like Python, but it is a stored format:
# rename what you like above, and leave these words. A new field adds to them only when it is set.
def spelling(part: Part) -> str:
    if isinstance(part, Picture):
        fields = f"words={part.words!r}, size={part.size!r}, background={part.background!r}"
        later = _where_set(part, "saved_as is_turned columns texture patch")
        return f"Picture({fields}{later.replace(*_AS_JPEG)})"
    if isinstance(part, Clip):
        return f"Clip(words={part.words!r}, size={part.size!r}, texture={part.texture})"
    if isinstance(part, Filler):
        return f"Filler(seed={part.seed!r}, words={part.words})"
    return repr(part)


def _spell_ask(ask: Ask) -> str:
    return (
        f"Ask(parts={_spell_tuple(map(spelling, ask.parts))}, expected={ask.expected!r}, "
        f"case={ask.case!r}, length={ask.length}, max_tokens={ask.max_tokens}, "
        f"cache={ask.cache}, wave={ask.wave}, rank={ask.rank}, echo={ask.echo}"
        f"{_where_set(ask, 'after delay streams has_logprobs gives_up seed bias')})"
    )


def _where_set(item: Ask | Picture, names: str) -> str:
    values = {name: getattr(item, name) for name in names.split()}
    changed = [name for name, value in values.items() if value != getattr(type(item), name)]
    return "".join(f", {name}={values[name]!r}" for name in changed)


def _spell_tuple(items: Iterable[str]) -> str:
    listed = list(items)
    return f"({listed[0]},)" if len(listed) == 1 else f"({', '.join(listed)})"
