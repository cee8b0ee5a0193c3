"""Where a series of values moves to another level and stays there."""

import functools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from graphgate.stats.loss import Floats

_SHUFFLES = 5000
_SHORTEST = 6
_PLACE = 7.35  # in variances: the likelihood ratio within which the true place lies 95% of the time


@dataclass(frozen=True)
class StepChange:
    """A move of a series from the level `before` to the level `after`."""

    at: int  # the first value on the new level
    earliest: int  # and how early or late that could really be
    latest: int
    before: float
    after: float


@functools.lru_cache(maxsize=4)
def _orders(count: int) -> NDArray[np.int32]:
    """Return many shuffles of `count` places, one to a row, and always the same ones."""
    rows = np.tile(np.arange(count, dtype=np.int32), (_SHUFFLES, 1))
    return np.random.default_rng(0).permuted(rows, axis=1)


def _explained(centred: Floats) -> Floats:
    """Return, for each cut along the last axis, the sum of squares that two levels explain."""
    count = centred.shape[-1]
    left = np.arange(1, count)
    sums = np.cumsum(centred, axis=-1)[..., :-1]
    return np.asarray(sums**2 * (count / (left * (count - left))))


def find(values: Floats, least: float, false_alarm: float, offset: int = 0) -> list[StepChange]:
    """Find the steps in a series, in order. `offset` is the place of its first value.

    The best cut counts if the same values, shuffled, hardly ever give so good a one. Steps under
    `least` are left out. Each side of a step is then searched by itself.
    """
    if len(values) < _SHORTEST:
        return []
    centred = values - values.mean()
    explained = _explained(centred)
    at = int(explained.argmax()) + 1
    best = float(explained.max())
    before = float(values[:at].mean())
    after = float(values[at:].mean())
    if abs(after - before) < least:
        return []
    by_luck = _explained(centred[_orders(len(values))]).max(axis=1)
    if np.mean(by_luck >= best * (1 - 1e-9)) > false_alarm:
        return []
    earlier = find(values[:at], least, false_alarm, offset)
    later = find(values[at:], least, false_alarm, offset + at)
    # Its levels are those up to its neighbours.
    if earlier:
        before = earlier[-1].after
    if later:
        after = later[0].before
    variance = max(0, float(centred @ centred) - best) / (len(values) - 2)
    likely = np.flatnonzero(explained >= best * (1 - 1e-9) - _PLACE * variance) + 1 + offset
    step = StepChange(offset + at, int(likely[0]), int(likely[-1]), before, after)
    return [*earlier, step, *later]
