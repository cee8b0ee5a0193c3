"""Each question's chance of a right answer, estimated from a few runs of the baseline."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, expit

from graphgate.stats import counts
from graphgate.stats.loss import Floats

# A greedy baseline repeats itself exactly, and a healthy variant rounds differently. So no
# question counts as surer than this.
SUREST = 0.98
_GROUP_SIZE = 60
_MOST_GROUPS = 3
_POWER = 0.95


@functools.cache
def _beta_grid(repeats: int) -> tuple[Floats, Floats]:
    """By Beta on a grid and by count of successes: the log-likelihood, and the posterior mean."""
    mean, weight = np.meshgrid(expit(np.linspace(-6, 6, 61)), np.geomspace(0.02, 50, 30))
    a, b = (mean * weight).reshape(-1, 1), ((1 - mean) * weight).reshape(-1, 1)
    right = np.arange(repeats + 1)
    return betaln(a + right, b + repeats - right) - betaln(a, b), (a + right) / (a + b + repeats)


def chances(successes: Sequence[int], lengths: Sequence[float], repeats: int) -> Floats:
    """Empirical Bayes, apart for short and long questions: 8 of 8 means less on a long one."""
    right, (likelihood, posterior) = np.asarray(successes), _beta_grid(repeats)
    groups = min(_MOST_GROUPS, max(1, len(right) // _GROUP_SIZE))
    found = np.empty(len(right))
    for group in np.array_split(np.argsort(lengths, kind="stable"), groups):
        fit = likelihood @ np.bincount(right[group], minlength=repeats + 1)
        weights = np.exp(fit - fit.max())
        found[group] = (weights @ posterior / weights.sum())[right[group]]
    return found


def _below(chance: Floats) -> Floats:
    """Entry k is the probability of fewer than k right answers."""
    mass = np.ones(1)
    for p in chance:
        mass = np.convolve(mass, [1 - p, p])
    return np.concatenate([[0], np.cumsum(mass)])


@dataclass(frozen=True)
class ThresholdRisk:
    """What a fixed threshold does to a server that is like the reference."""

    mean: float
    false_alarm: float  # the chance that such a server fails
    visible_drop: float | None  # the least drop that fails 95% of runs; None if none does
    suggested: float  # the highest threshold within the false-alarm budget


def threshold_risk(chance: Floats, threshold: float, budget: float) -> ThresholdRisk:
    total, need, mean = len(chance), counts.needed(threshold, len(chance)), float(chance.mean())
    chance = np.clip(chance, 1 - SUREST, SUREST)  # repeats on one build hide the noise of others
    below = _below(chance)
    low, high = 0.0, 1.0
    for _ in range(12):
        share = (low + high) / 2
        low, high = (low, share) if _below(chance * (1 - share))[need] >= _POWER else (share, high)
    suggested = int(np.flatnonzero(below[: total + 1] <= budget)[-1])
    visible_drop, rounded = high * mean if need else None, suggested * 10**4 // total / 10**4
    return ThresholdRisk(mean, float(below[need]), visible_drop, rounded)
