"""Compares an eval's answers with another side's, question by question.

A finding here holds whatever the missing answers would say. Where none does, there is None.
"""

import math
from dataclasses import dataclass

import numpy as np

from graphgate.stats import comparison, loss
from graphgate.steps.evals.tally import Tally
from graphgate.steps.probes import drift
from graphgate.store.answers import Answer, Answers
from graphgate.store.result import Finding
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder

_GROSS = 0.5  # of the other side's score: a comparison that would miss such a loss shows nothing
_SUSPECT = 0.025  # a p-value under this warns


@dataclass(frozen=True)
class Rival:
    """Another side, with its answers to one eval."""

    side: Side
    answers: Answers
    credits: loss.Floats  # in the order of our questions; NaN where it has no answer


@dataclass(frozen=True)
class PairedTest:
    """Tests whether a variant loses more than the eval's margin against one rival."""

    folder: VariantFolder
    tally: Tally
    rival: Rival
    false_alarm: float  # the p-value at which it fails
    has_threshold: bool  # then a gross loss fails there, even if this test could not see it

    def decide(self) -> Finding | None:
        """Return the finding, or None if answers are missing that could change it."""
        ours = self._our_credits()
        theirs = self.rival.credits
        # Our loss on each question, if all that is missing went our way, and if none of it did.
        at_best = np.nan_to_num(theirs, nan=0) - np.nan_to_num(ours, nan=1)
        at_worst = np.nan_to_num(theirs, nan=1) - np.nan_to_num(ours, nan=0)
        is_partial = bool((at_best < at_worst).any())

        progress = self.tally.progress
        margin = self.tally.record.margin or 0
        mean_loss = float(at_best.mean())
        facts = {"against": self.rival.side.label, "margin": margin, "loss": mean_loss}
        p_value = loss.p_value(at_best, margin)
        if p_value <= self.false_alarm:
            worse = progress.finding("fail", "worse", **facts, p_value=p_value)
            worse.sizes = (mean_loss, margin, p_value)
            return worse
        if self._has_random_likelihoods:
            return None if is_partial else self._divergence()
        if not self.rival.answers.by_id or loss.p_value(at_worst, margin) <= self.false_alarm:
            return None

        visible = loss.visible(at_worst, margin, self.false_alarm)
        score = float(np.nan_to_num(theirs).mean())
        if not self.has_threshold and (visible or 1) > _GROSS * score:
            if is_partial:
                return None
            finding = progress.finding(
                "error", "too_few_to_compare", **facts, visible=visible, score=score
            )
        elif p_value <= _SUSPECT:
            finding = progress.finding(
                "warn", "looks_worse", **facts, visible=visible, p_value=p_value
            )
        else:
            finding = progress.finding("pass", "no_worse", **facts, visible=visible)
        finding.visible_loss = visible
        return finding

    @property
    def _has_random_likelihoods(self) -> bool:
        """Say whether these are the likelihoods of a model with random weights."""
        return not (self.tally.scoring.has_score or self.tally.record.known_answers)

    def _our_credits(self) -> loss.Floats:
        """Return our credit on each question, as it counts beside the rival's."""
        tally = self.tally
        if tally.scoring.has_score or not tally.record.known_answers:
            return tally.credits
        counted = tally.scoring.beside(Answers.of(tally.answers.values()), self.rival.answers)
        return counted.means("credit", tally.record.ids)

    def _divergence(self) -> Finding:
        """Judge how far the options' probabilities moved.

        With random weights the right option means nothing, but any change in them does. Questions
        that bounded replay makes inexact have another limit, and are judged apart from the rest.
        """
        tally = self.tally
        limits = drift.limits(self.folder, self.rival.side)
        by_limit: dict[float, list[Answer]] = {}
        for answer in tally.answers.values():
            by_limit.setdefault(limits.of_divergence(answer.prompt_tokens), []).append(answer)
        divergences = {limit: self._divergence_of(group) for limit, group in by_limit.items()}
        limit = max(divergences, key=lambda candidate: divergences[candidate] / candidate)
        divergence = divergences[limit]
        facts = {"against": self.rival.side.label, "divergence": divergence, "limit": limit}
        if divergence <= limit:
            return tally.progress.finding("pass", "no_divergence", **facts)
        diverges = tally.progress.finding(
            limits.gated("fail"), "diverges", **facts, either_side=True
        )
        diverges.sizes = (divergence, limit)
        diverges.may_be_either_side = True
        return diverges

    def _divergence_of(self, answers: list[Answer]) -> float:
        """Measure how far the options' probabilities of these answers lie from the rival's."""
        ours = Answers.of(answers)
        theirs = self.rival.answers
        compared = comparison.compare("", theirs, ours, [])
        assert compared and compared.divergence is not None
        # That is of the options' shares, which stay the same if all of them lose alike.
        their_mass = theirs.means("mass", list(ours.by_id)).sum() + 1e-9
        our_mass = ours.means("mass", list(ours.by_id)).sum() + 1e-9
        if their_mass > 2 * our_mass:
            return max(compared.divergence, math.log(their_mass / our_mass))
        return compared.divergence
