"""Is one side worse than another on the same questions, by more than a margin?

A question's loss is their credit less ours, from -1 to 1.
"""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_NORMAL = NormalDist()
_POWER = 0.95
_GRAIN = 0.001


def p_value(losses: Floats, margin: float) -> float:
    """Return the one-sided p-value for a mean loss beyond the margin.

    No greater loss on any question raises it.

    The statistic is the sum of the excesses over the root of their sum of squares. A few huge
    losses would lower that, so they are capped, at whichever value makes it greatest.
    """
    excess = np.sort(losses - margin)
    sums = np.cumsum(excess)
    squares = np.cumsum(excess**2)
    if not len(excess) or sums[-1] <= 0:
        return 1.0
    # The best cap is one of the values, or else the sum of squares over the sum of those below it.
    above = np.arange(len(excess))[::-1]  # for each value, how many come after it
    following = np.append(excess[1:], excess[-1])
    caps = np.clip(squares / np.maximum(sums, 1e-12), excess, following)
    spread = np.sqrt(np.maximum(squares + above * caps**2, 1e-24))
    statistic = float(np.max((sums + above * caps) / spread))
    return _NORMAL.cdf(-statistic)


def visible(losses: Floats, margin: float, false_alarm: float) -> float | None:
    """Return the least mean loss that fails 95% of the time at this noise, or None if none would.

    It takes the case that is hardest to see: whole answers lost. The noise is read from the lost
    side alone, as gains would make a worse run look like a surer one.
    """
    count = len(losses)
    z = _NORMAL.inv_cdf(1 - false_alarm)
    noise = float(np.mean(np.maximum(losses, 0) ** 2))  # the share of flips, in each direction
    for loss in np.arange(margin + _GRAIN, 1, _GRAIN):
        # These have an entry for the questions that are lost, gained and unchanged.
        shares = np.array([loss + noise, noise, max(0, 1 - loss - 2 * noise)])
        excess = np.array([1, -1, 0]) - margin
        root = math.sqrt(count * shares @ excess**2)
        # Each question's part in the sum less z roots, to first order.
        term = excess - z * excess**2 / (2 * root)
        variance = count * max(0, shares @ term**2 - (shares @ term) ** 2)
        if count * (loss - margin) - z * root >= _NORMAL.inv_cdf(_POWER) * math.sqrt(variance):
            return round(float(loss), 3)
    return None


def mean_change(changes: Floats) -> tuple[tuple[float, float], float]:
    """Return the 95% interval and the two-sided p-value, for changes that are seldom exactly 0."""
    half = _NORMAL.inv_cdf(0.975) * float(changes.std()) / math.sqrt(max(1, len(changes) - 1))
    mean = float(changes.mean())
    one_sided = min(p_value(changes, 0), p_value(-changes, 0))
    return (mean - half, mean + half), min(1, 2 * one_sided)
