"""One eval's answers so far, and what they show by themselves."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphgate.stats import counts
from graphgate.steps.evals.likelihood import ByLikelihood
from graphgate.steps.evals.scoring import ByAnswer, Scoring, likely_cause
from graphgate.steps.step import UNFINISHED, Judgement
from graphgate.store.answers import Answer
from graphgate.store.records import EvalRecord, Gated
from graphgate.store.result import Finding, finding

SCORINGS: dict[str, Scoring] = {"answer": ByAnswer(), "likelihood": ByLikelihood()}
_COUNTED = ("correct", "truncated", "empty", "unparsed", "completion_tokens")


class Tally:
    def __init__(self, name: str, record: EvalRecord, answers: Iterable[Answer]) -> None:
        self.name, self.record, self.scoring = name, record, SCORINGS[record.scoring]
        self.answers: dict[str, Answer] = {}
        self.errors: dict[str, Answer] = {}  # requests that failed, and have no answer since
        self.counts: Counter[str] = Counter()
        self.credits = np.full(len(record.ids), np.nan)
        self._index = {key: index for index, key in enumerate(record.ids)}
        for answer in answers:
            self.add(answer)

    def add(self, answer: Answer) -> None:
        if answer.id not in self._index:
            return
        self.counts["retries"] += answer.retries
        if answer.error:
            self.errors[answer.id] = answer
            return
        self.errors.pop(answer.id, None)
        self.answers[answer.id] = answer
        self.credits[self._index[answer.id]] = answer.credit
        for key in _COUNTED:
            self.counts[key] += int(getattr(answer, key))

    @property
    def missing(self) -> int:
        return len(self.record.ids) - len(self.answers)

    def about(self, *findings: Finding) -> list[Finding]:
        """With the facts that every sentence about an eval may use."""
        facts = {"name": self.name, "total": len(self.record.ids), "missing": self.missing}
        facts |= {"right": self.counts["correct"], "answered": len(self.answers)}
        for one in findings:
            if one != UNFINISHED:
                one.facts |= facts
                one.visible_loss = one.facts.get("visible")
        return list(findings)

    def limits(self) -> list[Finding]:
        findings = []
        for fault in self.scoring.faults:
            if fault in self.record.limits:
                count = self.counts[fault]
                most = counts.allowed(self.record.limits[fault], len(self.record.ids))
                if count > most:
                    over = finding("fail", "over_limit", what=fault, count=count, most=most)
                    findings.append(over)
                elif count + self.missing > most:
                    findings.append(UNFINISHED)
        return findings

    def threshold(self) -> Finding:
        right, threshold = self.counts["correct"], self.record.threshold or 0
        need = counts.needed(threshold, len(self.record.ids))
        # A threshold of 0 is there to report a score, so it waits for one.
        if right < need <= right + self.missing or (self.missing and not need):
            return UNFINISHED
        if right >= need:
            return finding("pass", "threshold_held", threshold=threshold, need=need)
        return finding("fail", "under_threshold", threshold=threshold, need=need)

    def explained(self, judgement: Judgement) -> Judgement:
        """With the figures, and with all that only the final verdict needs."""
        if self.errors:
            first = next(iter(self.errors.values()))
            count = sum(other.unscored == first.unscored for other in self.errors.values())
            kind = f"unscored_{first.unscored}" if first.unscored else "requests_failed"
            facts = {"count": count, "first": first.error, "status": first.refused_with}
            judgement.findings += self.about(finding("error", kind, **facts))
        elif self.missing and self.scoring.has_score:
            judgement.follow_ups["error"] = self.about(finding("error", "score_open"))
        if self.record.known_answers:
            cause = likely_cause(list(self.answers.values()), self.scoring)
            judgement.follow_ups["fail"] = cause
        judgement.figures |= self._figures()
        return judgement

    def _figures(self) -> dict[str, Any]:
        total, right = len(self.record.ids), self.counts["correct"]
        has_score = self.scoring.has_score and not self.missing
        first = min((answer.started for answer in self.answers.values()), default=0)
        last = max((answer.started + answer.seconds for answer in self.answers.values()), default=0)
        return {
            **{key: self.counts[key] for key in (*_COUNTED, "retries")},
            **self.record.model_dump(include=set(Gated.model_fields)),
            "planned": total,
            "answered": len(self.answers),
            "errors": len(self.errors),
            "seconds": round(last - first, 2),
            "score": right / total if has_score else None,
            "interval": counts.wilson(right, total) if has_score else None,
            "bounds": (right / total, (right + self.missing) / total),
        }
