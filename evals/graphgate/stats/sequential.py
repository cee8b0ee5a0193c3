"""A test of one run against a reference, valid whenever it is stopped."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from graphgate.stats import difficulty
from graphgate.stats.loss import Floats

DROP = 0.09  # the size of fault that a pass rules out
_MISS = 0.01  # the most that the chance of passing early may be, under any one fault
# A fault takes this share of the right answers on the hardest questions that can make up DROP.
_SEVERITIES = (0.7, 0.35)
# Of the false-alarm budget, for failing early, and as much again for the look at all answers.
# The third that is left covers the error in the estimated chances.
_SHARE = 1 / 3
_LEAST_POWER = 0.7
_DRAWS = 20_000


def _faults(chance: Floats, lengths: Floats, unsure: NDArray[np.bool_]) -> Floats:
    """The chances under each fault: on all questions alike, and three readings of "hard"."""
    loss = min(DROP * len(chance), 0.6 * chance.sum())
    shares = [np.full(len(chance), loss / chance.sum())]
    for order in (np.lexsort((-lengths, chance)), np.argsort(-lengths, kind="stable")):
        for severity in _SEVERITIES:
            shares.append(np.zeros(len(chance)))
            reached = np.searchsorted(np.cumsum(chance[order]) * severity, loss)
            shares[-1][order[: reached + 1]] = severity
    # The questions that the reference sometimes missed lose first; the others make up the rest.
    if unsure.any() and not unsure.all():
        on_unsure = min(_SEVERITIES[0], loss / chance[unsure].sum())
        rest = max(0, loss - on_unsure * chance[unsure].sum()) / chance[~unsure].sum()
        shares.append(np.where(unsure, on_unsure, rest))
    return np.asarray(chance * (1 - np.array(shares)))


def _reading_order(evidence: Floats, cost: Floats) -> list[int]:
    """Always serve the fault that is least ruled out, with its most telling question a token."""
    queues = [iter(np.argsort(-row / cost, kind="stable").tolist()) for row in evidence]
    gathered, order = np.zeros(len(evidence)), dict[int, None]()
    while len(order) < len(cost):
        fault = int(gathered.argmin())
        question = next(index for index in queues[fault] if index not in order)
        if evidence[fault, question] > 0 or np.isinf(np.delete(gathered, fault)).all():
            order[question] = None
            gathered += evidence[:, question]
        else:  # nothing is left that affects this fault
            gathered[fault] = math.inf
    return list(order)


class SequentialTest:
    """Likelihood ratios of several faults against "like the reference", in a fixed order."""

    def __init__(
        self,
        successes: Sequence[int],
        lengths: Sequence[float],
        repeats: int,
        false_alarm: float,
        margin: float = 0,
    ) -> None:
        cost = np.maximum(np.asarray(lengths, dtype=float), 1)
        chances = difficulty.chances(successes, lengths, repeats)
        healthy = np.minimum(chances, difficulty.SUREST)
        # That allows for some loss already. If the margin is wider, healthy means as far down.
        healthy *= np.clip((chances.mean() - margin) / healthy.mean(), 0.01, 1)
        self.ruled_out = float(chances.mean() - healthy.mean()) + DROP  # the loss, by a pass
        faulty = _faults(healthy, cost, np.asarray(successes) < repeats)
        if_right, if_wrong = np.log(faulty / healthy), np.log((1 - faulty) / (1 - healthy))
        self.order = _reading_order(-(healthy * if_right + (1 - healthy) * if_wrong), cost)
        self._healthy = healthy[self.order]
        self._lowered = faulty[0, self.order]
        self._if_right, self._if_wrong = if_right[:, self.order], if_wrong[:, self.order]
        self._false_alarm = false_alarm

    def decide(self, outcomes: Floats) -> Literal["pass", "fail", "too few"] | None:
        """`outcomes` has 1, 0, or NaN for no answer yet, in the order of the questions.

        A missing answer counts against whichever verdict is being considered. So a verdict holds
        whatever those answers turn out to be, and short answers gain nothing by arriving first.
        """
        read = outcomes[self.order]
        at_best = np.where(read == 0, self._if_wrong, self._if_right).cumsum(axis=1)
        alarm = np.exp(np.minimum(at_best, 100)).mean(axis=0)
        if alarm.max() >= 1 / (self._false_alarm * _SHARE):
            return "fail"
        at_worst = np.where(read == 1, self._if_right, self._if_wrong).cumsum(axis=1)
        if (at_worst.min(axis=1) <= math.log(_MISS)).all():
            return "pass"
        if np.isnan(read).any():
            return None
        if alarm[-1] > self._last_look:
            return "fail"
        return "pass" if self.has_power else "too few"

    @cached_property
    def has_power(self) -> bool:
        """Whether finding nothing at the last look says anything: most drops of DROP would show."""
        return bool(np.mean(self._final_ratios(self._lowered) > self._last_look) >= _LEAST_POWER)

    @cached_property
    def _last_look(self) -> float:
        """What the ratio over all answers exceeds, on a healthy server, only within the budget."""
        level = 1 - self._false_alarm * _SHARE
        limit = np.quantile(self._final_ratios(self._healthy), level, method="higher")
        return float(limit) * (1 + 1e-9)

    def _final_ratios(self, chance: Floats) -> Floats:
        """The ratio over all answers, in simulated runs of a server with these chances."""
        rng, ratios = np.random.default_rng(0), []
        for _ in range(_DRAWS // 500):
            wrong = rng.random((500, len(chance))) > chance
            logs = wrong @ (self._if_wrong - self._if_right).T + self._if_right.sum(axis=1)
            ratios.append(np.exp(np.minimum(logs, 100)).mean(axis=1))
        return np.concatenate(ratios)
