"""Compares an eval's answers with a reference's as they land, so that --fast can stop early."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from graphgate.stats import loss
from graphgate.steps.evals.tally import Tally
from graphgate.steps.step import UNFINISHED
from graphgate.store.reference import Reference
from graphgate.store.result import Finding
from graphgate.suite.schema import DEFAULT_MARGIN

if TYPE_CHECKING:
    from graphgate.stats.sequential import SequentialTest


class ReferenceTest:
    """The sequential test of one eval, against a reference that has repeated answers to it."""

    def __init__(self, reference: Reference, tally: Tally, false_alarm: float) -> None:
        self._reference = reference
        self._tally = tally
        self._false_alarm = false_alarm

    @cached_property
    def _columns(self) -> tuple[list[int], list[float]]:
        """Return how often the reference was right on each question, and how long it took."""
        return self._reference.evals[self._tally.name].columns(self._tally.record.ids)

    @cached_property
    def _test(self) -> "SequentialTest":
        from graphgate.stats.sequential import SequentialTest  # SciPy is slow to load

        margin = self._tally.record.margin or 0
        if margin <= DEFAULT_MARGIN:  # it can hardly tell that from none, and trying costs power
            margin = 0
        successes, lengths = self._columns
        repeats = self._reference.repeats
        return SequentialTest(successes, lengths, repeats, self._false_alarm, margin)

    def decide(self) -> Finding:
        """Return the test's finding, which is UNFINISHED while it needs more answers."""
        tally = self._tally
        progress = tally.progress
        match self._test.decide(tally.credits):
            case None:
                return UNFINISHED
            case "fail":
                return progress.finding("fail", "worse_than_reference")
            case "too few":
                return progress.finding("error", "too_few")
        if self._reference.misses(tally.name, tally.record.threshold):
            score = float(self._reference.score(tally.name))
            return progress.finding("error", "weak_reference", score=score)
        visible = round(self._test.ruled_out, 3)
        alike = progress.finding("pass", "like_reference", visible=visible)
        alike.visible_loss = visible
        return alike

    def most_telling_first(self) -> list[int]:
        """Return the questions' indices, in the order that lets the test decide soonest."""
        return self._test.order

    def longest_first(self) -> list[int]:
        """Return the questions' indices, those with the longest answers first."""
        _, lengths = self._columns
        return sorted(range(len(lengths)), key=lambda index: -lengths[index])

    def credits(self) -> loss.Floats:
        """Return the share of the reference's answers to each question that were right."""
        successes, _ = self._columns
        return np.array([right / self._reference.repeats for right in successes])
