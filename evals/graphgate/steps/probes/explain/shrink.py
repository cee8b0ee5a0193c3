"""Makes a failing scene smaller for as long as it still fails, and stores what is left."""

import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import replace
from typing import Any

from graphgate.common.culprits import Search, Subset
from graphgate.common.drawing import Clip, Picture
from graphgate.steps.probes import copies
from graphgate.steps.probes.asking.player import Played, Player
from graphgate.steps.probes.asking.scripts import store_script
from graphgate.steps.probes.explain.repeating import Shrunk, ShrunkState
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.prompts import Filler, Part
from graphgate.store.variant_folder import VariantFolder

_SECONDS = 60
_SMALLEST_SIDE = 32
# Each of these is tried on all requests at once, to see if the fault needs what it takes away.
_PLAINER_MANNERS: tuple[dict[str, Any], ...] = (
    {"wave": None, "delay": 0, "is_late": False},
    {"cache": None},
    {"gives_up": None},
    {"streams": False},
    {"has_logprobs": True},
    {"max_tokens": copies.SHORT_ANSWER},
    {"delay": 0, "is_late": False},
    {"rank": 0},
    {"length": None},
    {"adapter": None},
    {"effort": None},
)

# Plays a scene, and returns what was played if it fails.
Test = Callable[[Scene], Awaitable[Played | None]]


async def shrink(scene: Scene, test: Test, player: Player, variant: VariantFolder) -> None:
    """Drop requests, and then simplify the rest, while the test fails. Store the last that did."""
    trials = _Trials(test, scene.probe)
    asks = await _fewest(copies.without_copies(scene), trials)
    asks = await _simplest(asks, trials)
    played = trials.last_failed
    if not played:
        return
    for index, body in enumerate(played.bodies):
        player.store_request(played.scene.key, index, body)
    store_script(played.scene, variant)
    shrunk = Shrunk(
        scene=scene.key,
        key=played.scene.key,
        requests=[copies.describe(ask) for ask in asks],
        files=len(played.bodies),
    )
    variant.write(ShrunkState(shrunk=shrunk))


class _Trials:
    """Tests smaller forms of a scene, until the time is up."""

    def __init__(self, test: Test, probe: str) -> None:
        self._test = test
        self._probe = probe
        self._count = 0
        self._end = time.monotonic() + _SECONDS
        self.last_failed: Played | None = None

    @property
    def are_over(self) -> bool:
        return time.monotonic() > self._end

    async def fail(self, asks: list[Ask]) -> bool:
        """Say whether these requests still fail.

        Each trial has new pixels, as no request can keep out of the cache of image embeddings.
        """
        if self.are_over or all(ask.gives_up is not None for ask in asks):
            return False
        self._count += 1
        for part in _parts(asks):
            if isinstance(part, Picture | Clip):
                texture = part.texture + (self._count << 31)
                asks = _with_part(asks, part, replace(part, texture=texture))
        played = await self._test(copies.with_copies(asks, self._probe))
        if played:
            self.last_failed = played
        return played is not None


async def _fewest(asks: list[Ask], trials: _Trials) -> list[Ask]:
    """Return the fewest of the requests that still fail. The search knows each by its index."""

    def has_its_earlier_turns(subset: Subset) -> bool:
        for index in subset:
            after = asks[int(index)].after
            if after is not None and str(after) not in subset:
                return False
        return True

    search = Search(frozenset(map(str, range(len(asks)))), has_its_earlier_turns)
    while not trials.are_over:
        subset = search.next_trial()
        if not subset:
            break
        has_failed = await trials.fail(_only(asks, subset))
        search.learn(subset, "fail" if has_failed else "pass")
    return _only(asks, search.failing)


def _only(asks: list[Ask], subset: Subset) -> list[Ask]:
    """Keep the requests with these indices, with each later turn pointing to its earlier one."""
    old_indices = sorted(map(int, subset))
    kept = []
    for index in old_indices:
        ask = replace(asks[index], like=None)
        if ask.after is not None:
            ask = replace(ask, after=old_indices.index(ask.after))
        kept.append(ask)
    return kept


async def _simplest(asks: list[Ask], trials: _Trials) -> list[Ask]:
    """Take one simplification after another that still fails, until none is left to try."""
    tried = [asks]
    while True:
        simpler = next((new for new in _simplifications(asks) if new not in tried), None)
        if simpler is None:
            return asks
        tried.append(simpler)
        if await trials.fail(simpler):
            asks = simpler


def _simplifications(asks: list[Ask]) -> Iterator[list[Ask]]:
    """Yield the requests sent more plainly, then with something dropped, then with less of it."""
    for manner in _PLAINER_MANNERS:
        yield [replace(ask, **manner) for ask in asks]
    for index, ask in enumerate(asks):
        for plainer in _with_a_setting_less(ask):
            yield [*asks[:index], plainer, *asks[index + 1 :]]
    for part in _parts(asks):
        yield _with_part(asks, part, None)
    for part in _parts(asks):
        for smaller in _smaller(part):
            yield _with_part(asks, part, smaller)


def _with_a_setting_less(ask: Ask) -> Iterator[Ask]:
    """Yield the request without its earlier messages, and without each of its further fields."""
    if ask.parts:
        yield replace(ask, earlier_json="[]")
    for name in ask.fields:
        yield ask.without_field(name)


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
    """Return each image, clip and filler once.

    A picture stands for its patched forms too, so that they stay alike.
    """
    parts = []
    for ask in asks:
        for part in map(_unpatched, ask.parts):
            if not isinstance(part, str) and part not in parts:
                parts.append(part)
    return parts


def _unpatched(part: Part) -> Part:
    if isinstance(part, Picture):
        return replace(part, patch=None)
    return part


def _with_part(asks: list[Ask], old: Part, new: Part | None) -> list[Ask]:
    """Change this part, or drop it, in every request that has it."""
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
