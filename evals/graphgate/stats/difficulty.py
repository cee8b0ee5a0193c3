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
    """Return a table of log-likelihoods and one of posterior means.

    Each has a row for every Beta(a, b) prior on a grid, and a column for every count of successes.
    """
    mean, weight = np.meshgrid(expit(np.linspace(-6, 6, 61)), np.geomspace(0.02, 50, 30))
    a = (mean * weight).reshape(-1, 1)
    b = ((1 - mean) * weight).reshape(-1, 1)
    right = np.arange(repeats + 1)
    log_likelihood = betaln(a + right, b + repeats - right) - betaln(a, b)
    posterior_mean = (a + right) / (a + b + repeats)
    return log_likelihood, posterior_mean


def chances(successes: Sequence[int], lengths: Sequence[float], repeats: int) -> Floats:
    """Estimate each question's chance of a right answer, by empirical Bayes.

    Short and long questions are fitted apart: 8 of 8 means less on a long one.
    """
    right = np.asarray(successes)
    log_likelihood, posterior_mean = _beta_grid(repeats)
    groups = min(_MOST_GROUPS, max(1, len(right) // _GROUP_SIZE))
    estimates = np.empty(len(right))
    for group in np.array_split(np.argsort(lengths, kind="stable"), groups):
        # Each prior is weighted by how well it fits this group's counts of successes.
        fit = log_likelihood @ np.bincount(right[group], minlength=repeats + 1)
        weights = np.exp(fit - fit.max())
        chance_by_successes = weights @ posterior_mean / weights.sum()
        estimates[group] = chance_by_successes[right[group]]
    return estimates


def _below(chance: Floats) -> Floats:
    """Return an array whose entry k is the probability of fewer than k right answers."""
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
    """Work out what a threshold does to a server with these chances of a right answer."""
    total = len(chance)
    needed = counts.needed(threshold, total)
    mean = float(chance.mean())
    chance = np.clip(chance, 1 - SUREST, SUREST)  # repeats on one build hide the noise of others
    below = _below(chance)
    visible_drop = None
    if needed:
        visible_drop = _least_visible_share(chance, needed) * mean
    most_within_budget = int(np.flatnonzero(below[: total + 1] <= budget)[-1])
    suggested = most_within_budget * 10**4 // total / 10**4  # rounded down, to four places
    return ThresholdRisk(mean, float(below[needed]), visible_drop, suggested)


def _least_visible_share(chance: Floats, needed: int) -> float:
    """Find, by bisection, the least share of right answers whose loss fails 95% of runs."""
    low = 0.0
    high = 1.0
    for _ in range(12):
        share = (low + high) / 2
        chance_of_failing = _below(chance * (1 - share))[needed]
        if chance_of_failing >= _POWER:
            high = share
        else:
            low = share
    return high
