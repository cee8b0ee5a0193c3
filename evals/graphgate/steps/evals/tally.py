"""One eval's answers so far, and what they show by themselves."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from graphgate.stats import counts
from graphgate.steps.evals.likelihood import ByLikelihood
from graphgate.steps.evals.progress import EvalProgress
from graphgate.steps.evals.scoring import ByAnswer, Scoring, likely_cause
from graphgate.steps.step import UNFINISHED, Judgement
from graphgate.store.answers import Answer
from graphgate.store.records import EvalRecord, Gated
from graphgate.store.result import Finding

SCORINGS: dict[str, Scoring] = {"answer": ByAnswer(), "likelihood": ByLikelihood()}
_COUNTED = ("correct", "truncated", "empty", "unparsed", "completion_tokens")  # of each Answer
# The kind of finding for questions with no answer, by `Answer.unscored`.
_UNANSWERED = {
    None: "requests_failed",
    "thinking": "unscored_thinking",
    "no_logprobs": "unscored_no_logprobs",
    "grader": "unscored_grader",
}


class Tally:
    """Counts an eval's answers as they land."""

    def __init__(self, name: str, record: EvalRecord, answers: Iterable[Answer]) -> None:
        self.name = name
        self.record = record
        self.scoring = SCORINGS[record.scoring]
        self.total = len(record.ids)
        self.answers: dict[str, Answer] = {}
        self.errors: dict[str, Answer] = {}  # requests that failed, and have no answer since
        self.counts: Counter[str] = Counter()
        self.credits = np.full(self.total, np.nan)  # in the order of the questions
        self._index = {key: index for index, key in enumerate(record.ids)}
        for answer in answers:
            self.add(answer)

    def add(self, answer: Answer) -> None:
        """Count an answer or a failed request, if it is to one of the eval's questions."""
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
        return self.total - len(self.answers)

    @property
    def progress(self) -> EvalProgress:
        return EvalProgress(self.name, self.total, len(self.answers), self.counts["correct"])

    def limits(self) -> list[Finding]:
        """Judge the counts of flawed replies. A limit that may yet be passed is UNFINISHED."""
        findings = []
        for flaw in self.scoring.flaws:
            if flaw not in self.record.limits:
                continue
            count = self.counts[flaw]
            most = counts.allowed(self.record.limits[flaw], self.total)
            if count > most:
                over = self.progress.finding(
                    "fail", "over_limit", what=flaw, count=count, most=most
                )
                over.symptom += (flaw, count, most)
                findings.append(over)
            elif count + self.missing > most:
                findings.append(UNFINISHED)
        return findings

    def threshold(self) -> Finding:
        """Judge the right answers by the threshold, once the missing ones can't change that."""
        right = self.counts["correct"]
        threshold = self.record.threshold or 0
        need = counts.needed(threshold, self.total)
        if self.missing and need == 0:  # a threshold of 0 is there to report a whole score
            return UNFINISHED
        if right >= need:
            return self.progress.finding("pass", "threshold_held", threshold=threshold, need=need)
        if right + self.missing >= need:
            return UNFINISHED
        under = self.progress.finding("fail", "under_threshold", threshold=threshold, need=need)
        under.symptom += (threshold,)
        return under

    def explained(self, judgement: Judgement) -> Judgement:
        """Add what only the final verdict needs: failed requests, likely causes and the figures."""
        if self.errors:
            judgement.findings.append(self._unanswered())
        elif self.missing and self.scoring.has_score:
            judgement.follow_ups["error"] = [self.progress.finding("error", "score_open")]
        if self.record.known_answers:
            judgement.follow_ups["fail"] = likely_cause(list(self.answers.values()), self.scoring)
        judgement.figures |= self._figures()
        return judgement

    def _unanswered(self) -> Finding:
        """Report the first question with no answer, and how many have none for the same reason."""
        first = next(iter(self.errors.values()))
        count = sum(other.unscored == first.unscored for other in self.errors.values())
        return self.progress.finding(
            "error",
            _UNANSWERED[first.unscored],
            count=count,
            first=first.error,
            status=first.refused_with,
        )

    def _figures(self) -> dict[str, Any]:
        """Return the eval's fields of result.json."""
        right = self.counts["correct"]
        figures = self.record.model_dump(include=set(Gated.model_fields))
        for key in (*_COUNTED, "retries"):
            figures[key] = self.counts[key]
        figures |= {
            "planned": self.total,
            "answered": len(self.answers),
            "errors": len(self.errors),
            "seconds": round(self._seconds(), 2),
            "score": None,
            "interval": None,
            "bounds": (right / self.total, (right + self.missing) / self.total),
        }
        if self.scoring.has_score and not self.missing:
            figures["score"] = right / self.total
            figures["interval"] = counts.wilson(right, self.total)
        return figures

    def _seconds(self) -> float:
        """Return the time from the first request's start to the last one's end."""
        if not self.answers:
            return 0
        first = min(answer.started for answer in self.answers.values())
        last = max(answer.started + answer.seconds for answer in self.answers.values())
        return last - first
