"""Intervals and tests on counts of right answers."""

import math
from fractions import Fraction

_Z = 1.959964  # two-sided 95%


def needed(rate: float, total: int) -> int:
    """Return the fewest of `total` that reach a rate.

    It counts in fractions, as 0.07 * 100 is above 7 in floating point.
    """
    return math.ceil(Fraction(str(rate)) * total)


def allowed(rate: float, total: int) -> int:
    """Return the most of `total` that stay within a rate."""
    return math.floor(Fraction(str(rate)) * total)


def wilson(right: int, total: int) -> tuple[float, float]:
    """Return Wilson's 95% interval for the share of right answers."""
    centre = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4) / (total + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def mean_change(changes: list[float]) -> tuple[tuple[float, float], float]:
    """Return the 95% interval and the two-sided p-value of the mean of paired changes in [-1, 1].

    It is Agresti and Min's: half a gain and half a loss are added, so that no flips at all is no
    certainty.
    """
    n = len(changes) + 2
    mean = sum(changes) / n
    error = math.sqrt(sum(change**2 for change in changes) + 1 - n * mean**2) / n
    interval = max(-1.0, mean - _Z * error), min(1.0, mean + _Z * error)
    return interval, math.erfc(abs(mean) / error / math.sqrt(2))


def mcnemar(gained: int, lost: int) -> float:
    """Return McNemar's exact two-sided p-value. If nothing changed, each flip is a fair coin."""
    flips = gained + lost
    tail = sum(math.comb(flips, k) for k in range(min(gained, lost) + 1))
    return min(1.0, float(Fraction(2 * tail, 2**flips)))


def holm(p_values: list[float]) -> list[float]:
    """Correct p-values for how many there are, by Holm's method. They keep their order."""
    count = len(p_values)
    smallest_first = sorted(range(count), key=lambda index: p_values[index])
    corrected = list(p_values)
    highest = 0.0
    for rank, index in enumerate(smallest_first):
        scaled = min(1.0, (count - rank) * p_values[index])
        highest = max(highest, scaled)
        corrected[index] = highest
    return corrected
