"""One eval's verdict from the answers in hand. The runner stops on it, and the reports show it."""

import math
from collections import Counter
from typing import Literal

import numpy as np

from graphgate.stats import counts, loss
from graphgate.steps.evals import causes, records
from graphgate.steps.evals.records import Answer
from graphgate.steps.evals.rivals import Rival
from graphgate.store.result import EvalResult, Finding, Verdict, finding, gravest
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import DEFAULT_MARGIN

REFERENCE = "the reference"
_COUNTED = ("correct", "truncated", "empty", "unparsed", "completion_tokens")
_BESIDE_SEQUENTIAL = 1 / 3  # of the false-alarm budget: what that test leaves


class Gate:
    def __init__(self, corner: VariantFolder, name: str, *, alone: bool = False) -> None:
        """With `alone`, it is compared with nothing but its own threshold and limits."""
        manifest = corner.manifest
        self.corner, self.name, self.record = corner, name, corner.evals[name]
        ids = self.record.ids
        self.answers: dict[str, Answer] = {}
        self.tally: Counter[str] = Counter()
        self.order = list(range(len(ids)))  # in which to ask
        self._index = {key: index for index, key in enumerate(ids)}
        self._credits = np.full(len(ids), np.nan)
        self._errors: dict[str, Answer] = {}
        self._span = (math.inf, -math.inf)
        self._false_alarm = manifest.settings.false_alarm_budget / manifest.gates
        self._false_alarm /= 2 if manifest.against else 1  # it is judged against that build too
        self._test = None
        if corner.reference and name in corner.reference.evals and not alone:
            from graphgate.stats.sequential import SequentialTest  # SciPy is slow to load

            successes, lengths = corner.reference.evals[name].columns(ids)
            repeats, margin = corner.reference.repeats, self.record.margin or 0
            # It can hardly tell the usual margin from none, and to allow for that costs it power.
            margin = margin if margin > DEFAULT_MARGIN else 0
            self._test = SequentialTest(successes, lengths, repeats, self._false_alarm, margin)
            self._false_alarm *= _BESIDE_SEQUENTIAL
            # A long answer that is asked for last makes a long tail.
            longest_first = sorted(self.order, key=lambda index: -lengths[index])
            self.order = self._test.order if manifest.fast else longest_first
        self._is_sequential = bool(self._test and manifest.fast)
        is_paired = self.record.margin is not None and not (alone or self._is_sequential)
        self.rivals = self._rivals() if is_paired else []
        for answer in records.answers(corner, name).values():
            self.add(answer)

    def _rivals(self) -> list[Rival]:
        found, ids, baseline = [], self.record.ids, self.corner.baseline()
        if baseline and self.name in baseline.listed:
            theirs = type(self)(baseline, self.name, alone=True)
            is_open = not (theirs.settled() or baseline.reference)
            is_broken = is_open or baseline.state.error or gravest(theirs.settled()) == "fail"
            has_no_pass = bool(is_broken) and baseline.run == self.corner.run
            found.append(Rival.of(baseline.label, theirs.answers.values(), ids, has_no_pass))
        if recorded := self._recorded():
            found.append(recorded)
        return found

    def _recorded(self) -> Rival | None:
        if not (self._test and (reference := self.corner.reference)):
            return None
        successes, _ = reference.evals[self.name].columns(self.record.ids)
        return Rival(REFERENCE, np.array(successes) / reference.repeats)

    def add(self, answer: Answer) -> None:
        if answer.id not in self._index:
            return
        self.answers[answer.id] = answer
        self.tally["retries"] += answer.retries
        if answer.error:
            self._errors[answer.id] = answer
            return
        self._errors.pop(answer.id, None)
        self._credits[self._index[answer.id]] = answer.credit
        self.tally["answered"] += 1
        self.tally["unread"] += answer.extracted is None
        for key in _COUNTED:
            self.tally[key] += int(getattr(answer, key))
        first, last = self._span
        self._span = min(first, answer.started), max(last, answer.started + answer.seconds)

    def is_open(self, index: int) -> bool:
        return bool(np.isnan(self._credits[index]))

    @property
    def missing(self) -> int:
        return len(self._index) - self.tally["answered"]

    @property
    def is_finished(self) -> bool:
        """Whether there is nothing more to ask. A failed request is always worth asking again."""
        return not self.missing or (not self._errors and self.may_stop())

    @property
    def is_awaited(self) -> bool:
        """Whether another side has yet to be compared with these answers."""
        is_compared = self.record.margin is not None and not self._is_sequential
        has_others = len(self.corner.manifest.settings.variants) > 1
        is_needed = is_compared and has_others and (self.corner.is_baseline or not self.rivals)
        return is_needed and gravest(self.settled()) != "fail"

    def may_stop(self) -> bool:
        """Under --fast. Answers that are awaited must be too few to decide a comparison."""
        if not (self.corner.manifest.fast and (found := self.settled())):
            return False
        if self.corner.manifest.against and self.record.margin is not None:
            return gravest(found) == "fail"
        if self.is_awaited:
            if_all_lost = np.isnan(self._credits).astype(float)
            return loss.p_value(if_all_lost, self.record.margin or 0) > self._false_alarm
        return True

    def settled(self) -> list[Finding]:
        """The findings, if their verdict holds whatever the missing answers would say."""
        total, limits_hold = len(self._index), True
        for kind, limit in self.record.limits.items():
            most = counts.allowed(limit, total)
            if self.tally[kind] > most:
                count = self.tally[kind]
                return [self.finding("fail", "over_limit", what=kind, count=count, most=most)]
            limits_hold &= self.tally[kind] + self.missing <= most
        parts = self._parts()
        found = [part for part in parts if part]
        is_sure = gravest(found) == "fail" or (limits_hold and all(parts))
        return found if is_sure else []

    def _parts(self) -> list[Finding | None]:
        """Each gate's finding, or None while it is open. Any of them can fail the eval."""
        if self._is_sequential:
            return [self._against_reference()]
        parts = [] if self.record.threshold is None else [self._against_threshold()]
        parts += [self._against(rival) for rival in self.rivals]
        if self._test:
            sequential = self._against_reference()
            if not sequential or sequential.verdict == "fail":
                parts.append(sequential)
        return parts or [None if self.missing else self._uncompared()]

    def _against_threshold(self) -> Finding | None:
        right, threshold = self.tally["correct"], self.record.threshold or 0
        need = counts.needed(threshold, len(self._index))
        # A threshold of 0 is there to report a score, so it waits for one.
        if right < need <= right + self.missing or (self.missing and not need):
            return None
        if right >= need:
            return self.finding("pass", "threshold_held", threshold=threshold, need=need)
        return self.finding("fail", "under_threshold", threshold=threshold, need=need)

    def _against(self, rival: Rival) -> Finding | None:
        if rival.missing < len(self._index):
            found = rival.judge(self._credits, self.record, self._false_alarm / len(self.rivals))
            if found:
                return self.finding(found.verdict, found.kind, **found.facts)
        if self.missing:
            return None
        is_excused = rival.has_no_pass and self.record.threshold is not None
        verdict: Verdict = "warn" if is_excused else "error"
        return self.finding(verdict, "rival_unfinished", against=rival.name, count=rival.missing)

    def _uncompared(self) -> Finding:
        manifest = self.corner.manifest
        if not self.corner.is_baseline:
            verdict: Verdict = "error" if self.record.threshold is None else "skip"
            return self.finding(verdict, "not_compared")
        has_others = False
        for name in manifest.steps.keys() - {self.corner.name}:
            other = VariantFolder(self.corner.run, manifest, name)
            has_others |= self.name in other.listed and other.evals[self.name].margin is not None
        if has_others or manifest.for_comparison:
            return self.finding("pass", "yardstick")
        return self.finding("skip", "not_compared")

    def _against_reference(self) -> Finding | None:
        reference = self.corner.reference
        assert self._test and reference
        match self._test.decide(self._credits):
            case None:
                return None
            case "fail":
                return self.finding("fail", "worse_than_reference")
            case "too few":
                return self.finding("error", "too_few")
        if reference.misses(self.name, self.record.threshold):
            return self.finding("error", "weak_reference", score=float(reference.score(self.name)))
        return self.finding("pass", "like_reference", visible=round(self._test.ruled_out, 3))

    def finding(self, verdict: Verdict | Literal["note"], kind: str, **facts: object) -> Finding:
        facts |= {"name": self.name, "total": len(self._index), "missing": self.missing}
        facts |= {"right": self.tally["correct"], "answered": self.tally["answered"]}
        return finding(verdict, kind, **facts)

    def _findings(self, unfinished: Finding) -> list[Finding]:
        settled = self.settled()
        if self._errors and gravest(settled) != "fail":
            first = next(iter(self._errors.values()))
            count = sum(other.unscored == first.unscored for other in self._errors.values())
            kind = f"unscored_{first.unscored}" if first.unscored else "requests_failed"
            return [self.finding("error", kind, count=count, first=first.error)]
        if gravest(settled) == "fail" and self.record.known_answers:
            return settled + causes.likely(self.answers.values())
        if settled:
            return settled
        if unfinished.verdict == "error" and self.record.scoring == "answer":
            return [unfinished, self.finding("error", "score_open")]
        return [unfinished]

    def result(self, unfinished: Finding) -> EvalResult:
        total, right, findings = len(self._index), self.tally["correct"], self._findings(unfinished)
        asked_how = {"threshold", "margin", "scoring", "protocol", "sampling"}
        has_score = self.record.scoring == "answer" and not self.missing
        visible = [own.facts["visible"] for own in findings if own.facts.get("visible")]
        return EvalResult.of(
            *findings,
            **{key: self.tally[key] for key in (*_COUNTED, "answered", "retries")},
            **self.record.model_dump(include={*asked_how, "content_hash", "lost_images"}),
            planned=total,
            errors=len(self._errors),
            seconds=round(max(0, self._span[1] - self._span[0]), 2),
            score=right / total if has_score else None,
            interval=counts.wilson(right, total) if has_score else None,
            bounds=(right / total, (right + self.missing) / total),
            visible_loss=min(visible, default=None),
        )
