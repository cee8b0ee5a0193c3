"""A scene: a few probe requests, and the key that their replies are stored under."""

import dataclasses
import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from graphgate.common.drawing import Clip, Picture
from graphgate.engine.replies import Body, Effort
from graphgate.steps.prompts import Filler, Part

_KEY_DIGITS = 12


@dataclass(frozen=True)
class Ask:
    """One request of a scene.

    A new field needs a default that leaves the request as it was. Then no key changes. A field
    with `compare=False` only tells the judge about the request, and is no part of the key.
    """

    parts: tuple[Part, ...]
    expected: tuple[str, ...]  # the words of its known answer
    case: str  # what it is aimed at, in words. Drift is judged for each case
    length: int | None = None  # in tokens; the fillers stretch to reach it
    max_tokens: int = 16
    cache: int | None = None  # asks with the same number share the prefix cache; None is cold
    wave: int | None = None  # neighbours with the same number are sent at once
    rank: int = 0  # the DP rank; pinned, so that a cache hit or a bad rank is no matter of luck
    echo: int | None = None  # the index of the same prompt, asked another way
    after: int | None = None  # the index of the request whose conversation it goes on with
    delay: float = 0  # seconds after the start of its wave
    is_late: bool = False  # it also waits for its wave's first reply, and joins a running batch
    streams: bool = False
    has_logprobs: bool = True
    gives_up: float | None = None  # the seconds after which it is cancelled
    seed: int | None = None  # it is sampled, and not greedy
    bias: tuple[int, int] | None = None  # a token's id, and what is added to its logit
    effort: Effort | None = None  # thinking is on, at this effort
    marks_prompt: bool = False  # a hash of its prompt's tokens is kept, and so are its thoughts
    has_exact_cap: bool = False  # `max_tokens` is sent as it is, to a twin too
    adapter: str | None = None  # the name of one of the server's; None is the variant's own model
    # Fields whose effect is measured against a `bare` copy, which lacks them. See copies.py.
    tested: tuple[str, ...] = ()
    bare: int | None = None  # the index of that copy
    # These two are JSON, so that an ask can be hashed. Use the methods below.
    fields_json: str = "{}"
    earlier_json: str = "[]"
    for_oracle: bool = field(default=True, compare=False)  # if its scene is
    # The index of a prompt with the same answer, and other pixels.
    like: int | None = field(default=None, compare=False)
    # The tokens that must come from the prefix cache, or it tested nothing.
    cached: int = field(default=0, compare=False)
    tiers: tuple[str, ...] = field(default=(), compare=False)  # of the cache, that it must hit
    # More cached tokens than these would be another request's.
    most_cached: int | None = field(default=None, compare=False)

    @property
    def fields(self) -> Body:
        """Return the further fields of its body. They replace any others of the same name."""
        return dict(json.loads(self.fields_json))

    @property
    def earlier_messages(self) -> list[Body]:
        """Return the messages before the user's. With no `parts`, they are all that is sent."""
        return list(json.loads(self.earlier_json))

    def with_fields(self, **fields: Any) -> "Ask":
        """Return the request with these further fields of its body too."""
        return replace(self, fields_json=json.dumps(self.fields | fields))

    def without_field(self, name: str) -> "Ask":
        fields = self.fields
        fields.pop(name, None)
        return replace(self, fields_json=json.dumps(fields))

    def with_earlier_messages(self, *messages: Body) -> "Ask":
        """Return the request with these messages before all that it has."""
        return replace(self, earlier_json=json.dumps([*messages, *self.earlier_messages]))

    @property
    def shown(self) -> list[str]:
        """Return the words in its images, or the colours of those that have none."""
        words: list[str] = []
        for part in self.parts:
            if isinstance(part, Picture) and not part.words:
                words.append(part.background.upper())
            elif isinstance(part, Picture | Clip):
                words += part.words
        return words


@dataclass(frozen=True)
class Scene:
    """Requests whose order matters, and that are always asked together.

    As in `Ask`, the fields with `compare=False` are no part of the key.
    """

    asks: tuple[Ask, ...]
    controlled: bool = True  # its text control is asked too; see `control`
    is_control: bool = False
    has_copies: bool = False  # it ends in a plain copy of each request; see copies.py
    probe: str = ""  # the probe's name, which `Probe.scenes_for` fills in
    # It is compared only with a side that has answered it, and a server may refuse it.
    is_optional: bool = field(default=False, compare=False)
    # Not if it would take long, or if transformers prepares its input otherwise.
    for_oracle: bool = field(default=True, compare=False)
    # Drift on it only warns, unless the other side alone answers its `like` prompts alike.
    only_warns: bool = field(default=False, compare=False)
    # The HTTP statuses of an error that counts as a refusal, if the scene is optional.
    refusals: tuple[int, ...] = field(default=(400,), compare=False)
    is_retried: bool = field(default=True, compare=False)  # after an error that may not last
    is_repeated: bool = field(default=True, compare=False)  # on the baseline, to show its noise
    stored_as: str | None = field(default=None, compare=False)  # see older_sides.py

    @property
    def key(self) -> str:
        """Return the key under which this run stores its replies and requests."""
        return self.stored_as or self.content_key

    @cached_property
    def content_key(self) -> str:
        """Return the probe's name with a digest of the requests, which is alike on all servers."""
        text = json.dumps(plain_form(self), sort_keys=True)
        digest = hashlib.sha256(text.encode()).hexdigest()
        return f"{self.probe}-{digest[:_KEY_DIGITS]}"

    @property
    def has_images(self) -> bool:
        return any(ask.shown for ask in self.asks)

    @property
    def longest(self) -> int:
        """Return the tokens of its longest request and answer, as far as lengths are set."""
        return max((ask.length or 0) + ask.max_tokens for ask in self.asks)

    def shown(self, index: int) -> list[str]:
        """Return the words that a request shows, in its own turn and in those before it."""
        ask = self.asks[index]
        if ask.after is None:
            return ask.shown
        return self.shown(ask.after) + ask.shown

    def shares_cache(self, index: int) -> bool:
        """Say whether a request shares the prefix cache with an earlier one."""
        cache = self.asks[index].cache
        return cache is not None and any(ask.cache == cache for ask in self.asks[:index])

    def waves(self) -> list[list[int]]:
        """Return the requests' indices, in the groups that are sent at once."""
        waves: list[list[int]] = []
        previous_wave = None
        for index, ask in enumerate(self.asks):
            if ask.wave is not None and ask.wave == previous_wave:
                waves[-1].append(index)
            else:
                waves.append([index])
            previous_wave = ask.wave
        return waves

    def control(self, lengths: list[int]) -> "Scene":
        """Return the same requests with text in place of images, stretched to these lengths."""
        asks = []
        for ask, length in zip(self.asks, lengths, strict=True):
            parts: list[Part] = []
            for part in ask.parts:
                parts += _as_text(part)
            asks.append(replace(ask, parts=tuple(parts), length=length, cached=0))
        return replace(self, asks=tuple(asks), controlled=False, is_control=True, stored_as=None)


def plain_form(value: Any) -> Any:
    """Return a scene, or a part of one, as JSON data. Fields at their defaults are left out."""
    if isinstance(value, tuple):
        return [plain_form(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return value
    form = {"type": type(value).__name__}
    for declared in dataclasses.fields(value):
        content = getattr(value, declared.name)
        if declared.compare and content != declared.default:
            form[declared.name] = plain_form(content)
    return form


def seed_of(picture: Picture) -> str:
    """Return the seed of a filler that goes with this picture.

    Its wording means nothing. But it decides the filler's words, which references were asked with.
    """
    return f"Picture(words={picture.words}, size={picture.size}, background={picture.background!r})"


def _as_text(part: Part) -> list[Part]:
    """Return what stands for a part in a text control: a card in place of an image."""
    if isinstance(part, Picture):
        return [Filler(seed_of(part)), f"The card says {' '.join(part.words)}.\n"]
    if isinstance(part, str):
        return [part.replace("image", "card")]
    return [part]
