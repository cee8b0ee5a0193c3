"""One eval's verdict from the answers in hand. The runner stops on it, and the reports show it."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from graphgate.stats import counts
from graphgate.steps.evals import records
from graphgate.steps.evals.records import Answer
from graphgate.store.corner import Corner
from graphgate.store.records import Manifest
from graphgate.store.reference import Reference
from graphgate.store.result import EvalResult, Finding, Verdict, finding

_COUNTED = ("correct", "truncated", "empty", "unparsed", "completion_tokens")


class Gate:
    def __init__(
        self, name: str, manifest: Manifest, reference: Reference | None, answers: Iterable[Answer]
    ) -> None:
        self.record = manifest.settings.evals[name]
        self._name, self._fast, self._reference = name, manifest.fast, reference
        ids = self.record.ids
        self._index = {key: index for index, key in enumerate(ids)}
        self._outcomes = np.full(len(ids), np.nan)
        self._errors: dict[str, str] = {}
        self._span = (math.inf, -math.inf)
        self._test = None
        self.tally: Counter[str] = Counter()
        self.order = list(range(len(ids)))  # in which to ask
        if reference:
            from graphgate.stats.sequential import SequentialTest  # SciPy is slow to load

            successes, lengths = reference.evals[name].columns(ids)
            share = manifest.settings.false_alarm_budget / manifest.gates
            self._test = SequentialTest(successes, lengths, reference.repeats, share)
            # A long answer that is asked for last makes a long tail.
            longest_first = sorted(self.order, key=lambda index: -lengths[index])
            self.order = self._test.order if manifest.fast else longest_first
        for answer in answers:
            self.add(answer)

    @classmethod
    def of(cls, corner: Corner, name: str) -> "Gate":
        return cls(name, corner.manifest, corner.reference, records.answers(corner, name).values())

    def add(self, answer: Answer) -> None:
        if answer.id not in self._index:
            return
        self.tally["retries"] += answer.retries
        if answer.error:
            self._errors[answer.id] = answer.error
            return
        self._errors.pop(answer.id, None)
        self._outcomes[self._index[answer.id]] = answer.correct
        self.tally["answered"] += 1
        for key in _COUNTED:
            self.tally[key] += int(getattr(answer, key))
        first, last = self._span
        self._span = min(first, answer.started), max(last, answer.started + answer.seconds)

    def is_open(self, index: int) -> bool:
        return bool(np.isnan(self._outcomes[index]))

    @property
    def missing(self) -> int:
        return len(self._index) - self.tally["answered"]

    @property
    def is_finished(self) -> bool:
        """Whether there is nothing more to ask. A failed request is always worth asking again."""
        return not self.missing or (self._fast and not self._errors and self.settled() is not None)

    def settled(self) -> Finding | None:
        """The verdict, if it holds whatever the missing answers would say."""
        total, limits_hold = len(self._index), True
        for kind, limit in self.record.limits.items():
            most = counts.allowed(limit, total)
            if self.tally[kind] > most:
                return self._finding(
                    "fail", "over_limit", what=kind, count=self.tally[kind], most=most
                )
            limits_hold &= self.tally[kind] + self.missing <= most
        found = self._by_score()
        return found if found and (limits_hold or found.verdict == "fail") else None

    def _by_score(self) -> Finding | None:
        """Under --fast the reference takes the threshold's place. Otherwise either can fail it."""
        if not self._test:
            return self._against_threshold()
        by_reference = self._against_reference()
        if self._fast:
            return by_reference
        by_threshold = self._against_threshold()
        for found in (by_threshold, by_reference):
            if found and found.verdict == "fail":
                return found
        return by_threshold if by_reference else None

    def _against_threshold(self) -> Finding | None:
        right, threshold = self.tally["correct"], self.record.threshold
        need = counts.needed(threshold, len(self._index))
        # A threshold of 0 is there to report a score, so it waits for one.
        if right < need <= right + self.missing or (self.missing and not need):
            return None
        if right >= need:
            return self._finding("pass", "threshold_held", threshold=threshold, need=need)
        return self._finding("fail", "under_threshold", threshold=threshold, need=need)

    def _against_reference(self) -> Finding | None:
        assert self._test and self._reference
        match self._test.decide(self._outcomes):
            case None:
                return None
            case "fail":
                return self._finding("fail", "worse_than_reference")
            case "too few":
                return self._finding("error", "too_few")
        if self._reference.misses(self._name, self.record.threshold):
            score = float(self._reference.score(self._name))
            return self._finding("error", "weak_reference", score=score)
        return self._finding("pass", "like_reference")

    def _finding(self, verdict: Verdict, kind: str, **facts: object) -> Finding:
        facts |= {"name": self._name, "total": len(self._index), "missing": self.missing}
        facts |= {"right": self.tally["correct"], "answered": self.tally["answered"]}
        return finding(verdict, kind, **facts)

    def _findings(self, unfinished: Finding) -> list[Finding]:
        settled = self.settled()
        if self._errors and not (settled and settled.verdict == "fail"):
            first = next(iter(self._errors.values()))
            return [self._finding("error", "requests_failed", count=len(self._errors), first=first)]
        if settled:
            return [settled]
        if unfinished.verdict == "error":
            return [unfinished, self._finding("error", "score_open")]
        return [unfinished]

    def result(self, unfinished: Finding) -> EvalResult:
        total, right = len(self._index), self.tally["correct"]
        asked_how = {"threshold", "protocol", "sampling", "content_hash", "lost_images"}
        return EvalResult.of(
            *self._findings(unfinished),
            **{key: self.tally[key] for key in (*_COUNTED, "answered", "retries")},
            **self.record.model_dump(include=asked_how),
            planned=total,
            errors=len(self._errors),
            seconds=round(max(0, self._span[1] - self._span[0]), 2),
            score=None if self.missing else right / total,
            interval=None if self.missing else counts.wilson(right, total),
            bounds=(right / total, (right + self.missing) / total),
        )
