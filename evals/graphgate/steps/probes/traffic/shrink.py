"""Makes a failing scene smaller for as long as it still fails, and stores what is left."""

import itertools
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Any

from graphgate.common.culprits import Search, Subset
from graphgate.common.drawing import Clip, Picture
from graphgate.steps.probes import repeating
from graphgate.steps.probes.player import Played, Player
from graphgate.steps.probes.repeating import Shrinking, Shrunk
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.traffic import generate
from graphgate.steps.prompts import Filler, Part
from graphgate.store.variant_folder import VariantFolder

_SECONDS = 60
_SMALLEST_SIDE = 32
_PLAINLY: tuple[dict[str, Any], ...] = (
    {"wave": None, "delay": 0},
    {"cache": None},
    {"gives_up": None},
    {"streams": False},
    {"has_logprobs": True},
    {"max_tokens": generate.SHORT},
    {"delay": 0},
    {"rank": 0},
    {"length": None},
)

# Plays a scene, and returns that if it fails.
Test = Callable[[Scene], Awaitable[Played | None]]


async def shrink(scene: Scene, fails: Test, player: Player, own: VariantFolder) -> None:
    trials = _Trials(fails)
    asks = await _fewest(generate.without_copies(scene), trials)
    tried = [asks]
    while simpler := next((new for new in _simpler(asks) if new not in tried), None):
        tried.append(simpler)
        if await trials.fail(simpler):
            asks = simpler
    if not (played := trials.last_failed):
        return
    for index, body in enumerate(played.bodies):
        player.store_request(played.scene.key, index, body)
    repeating.store_script(played.scene, own)
    words = list(map(generate.describe, asks))
    shrunk = Shrunk(scene=scene.key, key=played.scene.key, requests=words, files=len(played.bodies))
    own.write(Shrinking(shrunk=shrunk))


class _Trials:
    def __init__(self, fails: Test) -> None:
        self._fails, self._numbers = fails, itertools.count(1)
        self._end = time.monotonic() + _SECONDS
        self.last_failed: Played | None = None

    @property
    def are_over(self) -> bool:
        return time.monotonic() > self._end

    async def fail(self, asks: list[Ask]) -> bool:
        """Each has new pixels, as no request can keep out of the cache of image embeddings."""
        if self.are_over or all(ask.gives_up is not None for ask in asks):
            return False
        number = next(self._numbers)
        for part in _parts(asks):
            if isinstance(part, Picture | Clip):
                asks = _with(asks, part, replace(part, texture=part.texture + (number << 31)))
        played = await self._fails(generate.with_copies(asks))
        self.last_failed = played or self.last_failed
        return bool(played)


async def _fewest(asks: list[Ask], trials: _Trials) -> list[Ask]:
    def has_its_turns(subset: Subset) -> bool:
        return all(str(asks[int(n)].after) in {*subset, "None"} for n in subset)

    search = Search(frozenset(map(str, range(len(asks)))), has_its_turns)
    while not trials.are_over and (subset := search.next_trial()):
        search.learn(subset, "fail" if await trials.fail(_only(asks, subset)) else "pass")
    return _only(asks, search.failing)


def _only(asks: list[Ask], subset: Subset) -> list[Ask]:
    kept = sorted(map(int, subset))
    moved: dict[int | None, int] = {old: new for new, old in enumerate(kept)}
    return [replace(asks[n], after=moved.get(asks[n].after), like=None) for n in kept]


def _simpler(asks: list[Ask]) -> Iterator[list[Ask]]:
    for plainly in _PLAINLY:
        yield [replace(ask, **plainly) for ask in asks]
    for part in _parts(asks):
        yield _with(asks, part)
    for part in _parts(asks):
        for smaller in _smaller(part):
            yield _with(asks, part, smaller)


def _smaller(part: Picture | Clip | Filler) -> Iterator[Part]:
    if isinstance(part, Filler):
        yield replace(part, words=max(1, part.words // 2))
        return
    yield replace(part, words=part.words[:1])
    if isinstance(part, Picture):
        yield replace(part, saved_as="PNG")
    width, height = part.size
    if width >= 2 * _SMALLEST_SIDE:
        yield replace(part, size=(width // 2, height))
    if height >= 2 * _SMALLEST_SIDE:
        yield replace(part, size=(width, height // 2))


def _parts(asks: list[Ask]) -> list[Picture | Clip | Filler]:
    """Each once. A picture stands for its patched forms too, so that they stay alike."""
    parts = (_unpatched(part) for ask in asks for part in ask.parts)
    return list(dict.fromkeys(part for part in parts if not isinstance(part, str)))


def _unpatched(part: Part) -> Part:
    return replace(part, patch=None) if isinstance(part, Picture) else part


def _with(asks: list[Ask], old: Part, new: Part | None = None) -> list[Ask]:
    """With this part changed, or dropped, in every request that has it."""
    changed = []
    for ask in asks:
        parts: list[Part] = []
        for part in ask.parts:
            if _unpatched(part) != old:
                parts.append(part)
            elif isinstance(new, Picture) and isinstance(part, Picture):
                parts.append(replace(new, patch=part.patch))
            elif new:
                parts.append(new)
        changed.append(replace(ask, parts=tuple(parts)))
    return changed
