"""One eval's verdict from the answers in hand. The runner stops on it, and the reports show it."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from graphgate.judge.results import Check, EvalResult
from graphgate.stats import counts
from graphgate.store.records import Answer, EvalRecord, Manifest
from graphgate.store.reference import Reference

_COUNTED = ("correct", "truncated", "empty", "unparsed", "completion_tokens")


class Gate:
    def __init__(
        self, name: str, manifest: Manifest, reference: Reference | None, answers: Iterable[Answer]
    ) -> None:
        self.record: EvalRecord = manifest.settings.evals[name]
        ids = self.record.ids
        self._index = {key: index for index, key in enumerate(ids)}
        self._outcomes = np.full(len(ids), np.nan)
        self._errors: dict[str, str] = {}
        self._span = (math.inf, -math.inf)
        self._test = None
        self.tally: Counter[str] = Counter()
        self.order = list(range(len(ids)))  # in which to ask
        if reference and name in reference.evals:
            successes, lengths = reference.evals[name].columns(ids)
            self.order.sort(
                key=lambda index: -lengths[index]
            )  # a long one asked last is a long tail
            if manifest.fast:
                from graphgate.stats.sequential import SequentialTest

                share = manifest.settings.false_alarm_budget / manifest.gates
                self._test = SequentialTest(successes, lengths, reference.repeats, share)
                self.order = self._test.order
        for answer in answers:
            self.add(answer)

    def add(self, answer: Answer) -> None:
        if answer.id not in self._index:
            return
        self.tally["retries"] += answer.retries
        if answer.error:
            self._errors[answer.id] = answer.error
            return
        self._errors.pop(answer.id, None)
        self._outcomes[self._index[answer.id]] = answer.correct
        self.tally.update({"answered": 1} | {key: int(getattr(answer, key)) for key in _COUNTED})
        first, last = self._span
        self._span = min(first, answer.started), max(last, answer.started + answer.seconds)

    def is_open(self, index: int) -> bool:
        return bool(np.isnan(self._outcomes[index]))

    @property
    def missing(self) -> int:
        return len(self._index) - self.tally["answered"]

    def finished(self, fast: bool) -> bool:
        """Whether there is nothing more to ask. A failed request is always worth asking again."""
        return not self.missing or (fast and not self._errors and self.settled() is not None)

    def settled(self) -> Check | None:
        """The verdict, if it holds whatever the missing answers would say."""
        total, limits_hold = len(self._index), True
        for kind, limit in self.record.limits.items():
            if self.tally[kind] > (most := counts.allowed(limit, total)):
                reason = f"{self.tally[kind]} of {total} replies {kind}; the limit allows {most}"
                return Check(verdict="fail", reason=reason)
            limits_hold &= self.tally[kind] + self.missing <= most
        check = self._against_reference() if self._test else self._against_threshold()
        return check if check and (limits_hold or check.verdict == "fail") else None

    def _count(self) -> str:
        text = f"{self.tally['correct']} of {self.tally['answered']} right"
        return text + (f" with {self.missing} unanswered" if self.missing else "")

    def _against_threshold(self) -> Check | None:
        right, total = self.tally["correct"], len(self._index)
        need = counts.needed(self.record.threshold, total)
        # A threshold of 0 is there to report a score, so it waits for one.
        if right < need <= right + self.missing or (self.missing and not need):
            return None
        reason = f"{self._count()}; the threshold {self.record.threshold:g} needs {need} of {total}"
        return Check(verdict="pass" if right >= need else "fail", reason=reason)

    def _against_reference(self) -> Check | None:
        assert self._test
        if not (verdict := self._test.decide(self._outcomes)):
            return None
        finding = "worse than" if verdict == "fail" else "like"
        return Check(verdict=verdict, reason=f"{finding} the reference; {self._count()}")

    def result(self, why_unfinished: Check) -> EvalResult:
        total, right = len(self._index), self.tally["correct"]
        low, high = right / total, (right + self.missing) / total
        check = self.settled()
        if self._errors and not (check and check.verdict == "fail"):
            first = next(iter(self._errors.values()))
            reason = f"{len(self._errors)} of {total} requests failed, the first with {first}"
            check = Check(verdict="error", reason=reason)
        elif not check and why_unfinished.verdict == "error":
            reason = f"{self._count()}, so the score is between {low:.1%} and {high:.1%}"
            check = Check(verdict="error", reason=f"{why_unfinished.reason}; {reason}")
        return EvalResult(
            **(check or why_unfinished).model_dump(),
            **{key: self.tally[key] for key in (*_COUNTED, "answered", "retries")},
            **self.record.model_dump(
                include={"threshold", "protocol", "sampling", "content_hash", "lost_images"}
            ),
            planned=total,
            errors=len(self._errors),
            seconds=round(max(0, self._span[1] - self._span[0]), 2),
            score=None if self.missing else low,
            interval=None if self.missing else counts.wilson(right, total),
            bounds=(low, high),
        )
