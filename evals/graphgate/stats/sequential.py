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
_DRAWS = 20_000  # simulated runs
_DRAWS_AT_ONCE = 500


def _faults(chance: Floats, lengths: Floats, unsure: NDArray[np.bool_]) -> Floats:
    """Return the chances of a right answer under each fault, with a row for each.

    The first fault hits all questions alike. The others hit the hard ones, in three readings of
    "hard": the least likely to be right, the longest, and those that are `unsure`.
    """
    loss = min(DROP * len(chance), 0.6 * chance.sum())
    # For each fault, the share of each question's right answers that it takes.
    shares = [np.full(len(chance), loss / chance.sum())]
    least_likely_first = np.lexsort((-lengths, chance))
    longest_first = np.argsort(-lengths, kind="stable")
    for order in (least_likely_first, longest_first):
        for severity in _SEVERITIES:
            last_hit = np.searchsorted(np.cumsum(chance[order]) * severity, loss)
            taken = np.zeros(len(chance))
            taken[order[: last_hit + 1]] = severity
            shares.append(taken)
    # The questions that the reference sometimes missed lose first; the others make up the rest.
    if unsure.any() and not unsure.all():
        on_unsure = min(_SEVERITIES[0], loss / chance[unsure].sum())
        rest = max(0, loss - on_unsure * chance[unsure].sum()) / chance[~unsure].sum()
        shares.append(np.where(unsure, on_unsure, rest))
    return np.asarray(chance * (1 - np.array(shares)))


def _reading_order(evidence: Floats, cost: Floats) -> list[int]:
    """Choose the order in which the answers are read.

    `evidence` has what each question is expected to tell against each fault. The next question is
    always the one that tells most, for its tokens, about the fault that is least ruled out.
    """
    queues = []
    for of_fault in evidence:
        most_telling_first = np.argsort(-of_fault / cost, kind="stable")
        queues.append(iter(most_telling_first.tolist()))
    gathered = np.zeros(len(evidence))
    order: list[int] = []
    chosen: set[int] = set()
    while len(order) < len(cost):
        fault = int(gathered.argmin())
        question = next(index for index in queues[fault] if index not in chosen)
        if evidence[fault, question] > 0 or np.isinf(np.delete(gathered, fault)).all():
            order.append(question)
            chosen.add(question)
            gathered += evidence[:, question]
        else:  # nothing is left that affects this fault
            gathered[fault] = math.inf
    return order


def _mean_ratio(log_ratios: Floats, axis: int) -> Floats:
    """Average the likelihood ratios of the faults, which lie along `axis`, without overflow."""
    return np.asarray(np.exp(np.minimum(log_ratios, 100)).mean(axis=axis))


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
        # What an answer adds to the log of each fault's likelihood ratio.
        if_right = np.log(faulty / healthy)
        if_wrong = np.log((1 - faulty) / (1 - healthy))
        evidence = -(healthy * if_right + (1 - healthy) * if_wrong)
        self.order = _reading_order(evidence, cost)
        self._healthy = healthy[self.order]
        self._lowered = faulty[0, self.order]  # under the fault that hits all questions alike
        self._if_right = if_right[:, self.order]
        self._if_wrong = if_wrong[:, self.order]
        self._false_alarm = false_alarm

    def decide(self, outcomes: Floats) -> Literal["pass", "fail", "too few"] | None:
        """Return the verdict on the answers so far, or None if it takes more of them.

        `outcomes` has 1, 0, or NaN for no answer yet, in the order of the questions.

        A missing answer counts against whichever verdict is being considered. So a verdict holds
        whatever those answers turn out to be, and short answers gain nothing by arriving first.
        """
        read = outcomes[self.order]
        at_best = np.where(read == 0, self._if_wrong, self._if_right).cumsum(axis=1)
        alarm = _mean_ratio(at_best, axis=0)
        if alarm.max() >= 1 / (self._false_alarm * _SHARE):
            return "fail"
        at_worst = np.where(read == 1, self._if_right, self._if_wrong).cumsum(axis=1)
        if (at_worst.min(axis=1) <= math.log(_MISS)).all():
            return "pass"
        if np.isnan(read).any():
            return None
        if alarm[-1] > self._last_look:
            return "fail"
        if not self.has_power:
            return "too few"
        return "pass"

    @cached_property
    def has_power(self) -> bool:
        """Say whether most drops of DROP would show at the last look.

        If not, finding nothing there says nothing.
        """
        is_caught = self._final_ratios(self._lowered) > self._last_look
        return bool(np.mean(is_caught) >= _LEAST_POWER)

    @cached_property
    def _last_look(self) -> float:
        """Return the limit for the ratio over all answers.

        A healthy server exceeds it only as often as the false-alarm budget allows.
        """
        level = 1 - self._false_alarm * _SHARE
        limit = np.quantile(self._final_ratios(self._healthy), level, method="higher")
        return float(limit) * (1 + 1e-9)

    def _final_ratios(self, chance: Floats) -> Floats:
        """Simulate runs of a server with these chances; return each run's ratio at its end."""
        rng = np.random.default_rng(0)
        ratios = []
        for _ in range(_DRAWS // _DRAWS_AT_ONCE):
            wrong = rng.random((_DRAWS_AT_ONCE, len(chance))) > chance
            logs = wrong @ (self._if_wrong - self._if_right).T + self._if_right.sum(axis=1)
            ratios.append(_mean_ratio(logs, axis=1))
        return np.concatenate(ratios)
