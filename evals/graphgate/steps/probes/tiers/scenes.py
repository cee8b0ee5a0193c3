"""The scenes of `tiers`: each caches a few prompts, fills the pools above a tier, and asks again.

Filling needs no waiting and no flush. SGLang keeps a prefix in a pool until its copy to the next
tier is done, and copies in order, so one that the fill has pushed out is in that tier.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

from graphgate.common.drawing import WORDS, Picture
from graphgate.engine import replies
from graphgate.engine.tiers import DEVICE, HOST, STORAGE
from graphgate.steps.probes.fixed.asks import FEW_TOKENS, optional_scene
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.prompts import Filler, Part

NOWHERE = "nowhere"  # stands for the tier of a prompt that is computed anew
_PLACES = {None: "after eviction", HOST: "from the host pool", STORAGE: "from the store"}
_SMALL_POOL = 2048  # tokens. With no HiCache, a larger pool is not worth filling
_STATE_EVERY = 64  # a recurrent state is saved only at a multiple of so many tokens
_LEAST_PREFETCH = 256  # SGLang reads no fewer tokens from its store
_ENDING = 24  # tokens of a prompt past its last whole stretch
_PROMPTS_OF_A_SCENE = 14  # in stretches, without the fill
_QUESTION = "Which word came most often?"


def tiers_to_reach(sizes: Sizes) -> list[str | None]:
    """List the tiers that are cheap to push a prefix into. None is for plain eviction."""
    tiers = sizes.tiers
    wanted: list[str | None] = [STORAGE]
    prompts = _PROMPTS_OF_A_SCENE * (_stretch(sizes, HOST) + _ENDING) + 2 * sizes.image
    if tiers.host >= tiers.device + prompts:  # or the fill pushes some out of the host pool too
        wanted = [HOST, STORAGE]
    if not (tiers.host or tiers.has_store or tiers.device_may_grow) and tiers.device <= _SMALL_POOL:
        wanted = [None]
    reachable = []
    for tier in wanted:
        longest = 2 * _stretch(sizes, tier) + sizes.plain
        if tiers.tokens_above(tier) and longest < tiers.device:
            reachable.append(tier)
    return reachable


def scenes(sizes: Sizes) -> Iterator[Scene]:
    for tier in tiers_to_reach(sizes):
        scene = optional_scene(_Script(sizes, tier).written(), for_oracle=False)
        # A request that is sent twice may hit what it cached itself.
        yield replace(scene, is_repeated=False, is_retried=False)


def _stretch(sizes: Sizes, tier: str | None) -> int:
    """Return a length, in whole pages and states, that is enough for a hit in this tier."""
    unit = math.lcm(sizes.page, _STATE_EVERY)
    least = _STATE_EVERY + sizes.never_cached
    if tier == STORAGE:
        least += _LEAST_PREFETCH
    return unit * math.ceil(least / unit)


class _Script:
    """Writes the requests of one tier's scene, in order."""

    def __init__(self, sizes: Sizes, tier: str | None) -> None:
        self._sizes = sizes
        self._tier = tier
        self._place = _PLACES[tier]
        self._stretch = _stretch(sizes, tier)
        self._asks: list[Ask] = []
        # Elsewhere a hit ends only where a state or a window was kept, as at a prompt's end.
        self._hits_anywhere = not (sizes.recurrent or sizes.slides or sizes.never_cached)

    def written(self) -> list[Ask]:
        has_host_above = self._tier == STORAGE and self._sizes.tiers.host
        names = ["span", "deep span"] if has_host_above else ["span"]
        starts = [self._send(self._prompt(name, ending="Say why.")) for name in names]
        whole = {"a text prompt": self._cache(self._prompt("text"))}
        if self._sizes.image:
            whole["an image prompt"] = self._cache(self._prompt("image", WORDS[0]))
        for adapter in self._sizes.adapters[:1]:
            adapted = replace(self._prompt("adapted"), adapter=adapter)
            whole["an adapter's prompt"] = self._cache(adapted)
        # SGLang keys this one in another way, and a stranger may be given that key.
        unsalted = self._cache(self._prompt("unsalted").with_fields(cache_salt=None))
        whole["a prompt with no salt"] = unsalted
        spans = [self._cache(self._prompt(name, stretches=2)) for name in names]
        batch = [self._cache(self._prompt(f"batch {number}")) for number in range(2)]

        self._fill(self._sizes.tiers.tokens_above(self._tier))
        self._strangers(list(whole.values()))
        for what, first in whole.items():
            self._again(first, f"{what} {self._place}", self._tier or NOWHERE)
        for first in (*batch, batch[0]):
            self._again(first, f"a batch of prompts {self._place}", self._tier or NOWHERE, wave=0)
        for start, span, above in zip(starts, spans, (DEVICE, HOST), strict=False):
            self._span(start, span, above)
        if self._tier != STORAGE:
            self._crowd([*whole.values(), *batch])
        return self._asks

    def _case(self, case: str) -> str:
        """Return this case on a twin. Real weights have noise, so there one group outvotes it."""
        if self._sizes.drift_only:
            return case
        return f"prompts {self._place}"

    def _prompt(self, name: str, word: str = "", stretches: int = 1, ending: str = "") -> Ask:
        """Make a prompt that starts like none of another name. A word is shown in an image."""
        seed = f"{name} {self._place}"
        length = stretches * self._stretch + _ENDING
        parts: tuple[Part, ...] = (Filler(seed), ending or _QUESTION)
        if word:
            parts = (Picture((word,)), *parts)
            length += _STATE_EVERY * math.ceil(self._sizes.image / _STATE_EVERY)
        ask = Ask(parts, (), "prompts that are cached for later", length)
        return ask.with_fields(**replies.WITH_CACHE_HITS)

    def _send(self, ask: Ask) -> int:
        self._asks.append(ask)
        return len(self._asks) - 1

    def _cache(self, ask: Ask) -> int:
        """Send a prompt under a salt of its own, until it is copied on. Return its first index."""
        first = len(self._asks)
        for _ in range(self._sizes.tiers.visits):
            self._send(replace(ask, cache=first))
        return first

    def _again(self, first: int, case: str, *tiers: str, wave: int | None = None) -> None:
        """Send an earlier prompt again, which is to come from these tiers."""
        ask = replace(self._asks[first], case=self._case(case))
        self._send(replace(ask, echo=first, tiers=tiers, wave=wave))

    def _fillers(self, tokens: int) -> Iterator[Ask]:
        """Make prompts that share nothing, and leave this many tokens in the cache."""
        sizes = self._sizes
        each = min(sizes.tiers.device // 4, sizes.context // 2)
        each = max(sizes.page, each - each % sizes.page)
        for number in range(math.ceil(tokens / each)):
            filler = Filler(f"fill {self._place} {len(self._asks)} {number}")
            yield Ask((filler,), (), "prompts that fill the cache", each + 2, FEW_TOKENS)

    def _fill(self, tokens: int) -> None:
        for filler in self._fillers(tokens):
            self._cache(filler)

    def _strangers(self, firsts: list[int]) -> None:
        """Send what looks like a cached prompt, but for its salt, its adapter or its image."""
        for first in firsts:
            cached = self._asks[first]
            strangers = {}
            if cached.shown:
                other_image = (Picture((WORDS[1],)), *cached.parts[1:])
                head = self._sizes.plain - self._sizes.image  # the template's, before the image
                strangers["another image"] = replace(cached, parts=other_image, most_cached=head)
            elif cached.adapter:
                for adapter in (None, *self._sizes.adapters[1:2]):
                    what = "another adapter" if adapter else "no adapter"
                    strangers[what] = replace(cached, adapter=adapter, most_cached=0)
            else:
                salted = cached.without_field("cache_salt")
                strangers["another salt"] = replace(salted, cache=None, most_cached=0)
            for what, stranger in strangers.items():
                self._send(replace(stranger, case=f"a cached prompt with {what}"))

    def _span(self, start: int, span: int, above: str) -> None:
        """Bring a prompt's first half back to the tier above, and then ask for all of it."""
        tiers: tuple[str, ...] = ()
        if self._tier and self._hits_anywhere:
            tiers = (self._tier,)
        case = self._case(f"part of a prompt {self._place}")
        self._send(replace(self._asks[start], case=case, cache=span, echo=start, tiers=tiers))
        if above == HOST:
            self._fill(self._sizes.tiers.device)
        # Under write-back a full host pool drops what the device has too. SGLang asks its store
        # only for what follows a prefix that is on the host.
        is_cut_off = (above, self._tier) == (DEVICE, STORAGE)
        if is_cut_off and self._sizes.tiers.write_policy == "write_back":
            tiers = ()
        elif tiers:
            tiers = (above, *tiers)
        self._again(span, f"a prompt half on the {above}, and half {self._place}", *tiers)

    def _crowd(self, firsts: list[int]) -> None:
        """Ask for cached prompts at once with others, which need all the room that they hold."""
        for first in firsts:
            self._again(first, "prompts that run while others are evicted", wave=1)
        for filler in self._fillers(self._sizes.tiers.device):
            self._send(replace(filler, wave=1))
