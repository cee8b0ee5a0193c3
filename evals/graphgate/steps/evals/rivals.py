"""The paired gate: an eval is compared with another side's answers to the same questions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from graphgate.stats import loss
from graphgate.stats.loss import Floats
from graphgate.steps.evals.records import Answer
from graphgate.store.records import EvalRecord
from graphgate.store.result import Finding, finding

_GROSS = 0.5  # of the other side's score: a comparison that would miss such a loss shows nothing
_SUSPECT = 0.025  # a p-value under this warns


@dataclass(frozen=True)
class Rival:
    name: str
    credits: Floats  # in the order of the questions; NaN where it has no answer
    has_no_pass: bool = False  # in this run, which therefore can't pass either

    @classmethod
    def of(
        cls, name: str, answers: Iterable[Answer], ids: list[str], has_no_pass: bool = False
    ) -> "Rival":
        given = {answer.id: answer.credit for answer in answers if not answer.error}
        return cls(name, np.array([given.get(key, np.nan) for key in ids]), has_no_pass)

    @property
    def missing(self) -> int:
        return int(np.isnan(self.credits).sum())

    def judge(self, ours: Floats, record: EvalRecord, false_alarm: float) -> Finding | None:
        """The verdict, if it holds whatever the missing answers on either side would say."""
        assert record.margin is not None
        at_best = np.nan_to_num(self.credits, nan=0) - np.nan_to_num(ours, nan=1)
        at_worst = np.nan_to_num(self.credits, nan=1) - np.nan_to_num(ours, nan=0)
        facts = {"against": self.name, "margin": record.margin, "loss": float(at_best.mean())}
        p_value = loss.p_value(at_best, record.margin)
        if p_value <= false_alarm:
            return finding("fail", "worse", **facts, p_value=p_value)
        if loss.p_value(at_worst, record.margin) <= false_alarm:
            return None
        visible = loss.visible(at_worst, record.margin, false_alarm)
        score = float(np.nan_to_num(self.credits).mean())
        # Likelihoods have no score for a threshold of 0 to report. Random ones go by divergence.
        is_likelihood = record.scoring == "likelihood"
        is_the_gate = (
            not record.threshold and record.known_answers
            if is_likelihood
            else record.threshold is None
        )
        if is_the_gate and (visible or 1) > _GROSS * score:
            if (at_best < at_worst).any():
                return None
            return finding("error", "too_few_to_compare", **facts, visible=visible, score=score)
        if p_value <= _SUSPECT:
            return finding("warn", "looks_worse", **facts, visible=visible, p_value=p_value)
        return finding("pass", "no_worse", **facts, visible=visible)
