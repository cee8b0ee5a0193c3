"""The judge of a fixed probe: by its known answers, its drift and its whole replies."""

from collections.abc import Iterator
from functools import cached_property

from graphgate.engine.replies import is_measured
from graphgate.steps.probes import records
from graphgate.steps.probes.judge import case_drift, known_gaps, mismatches, unmeasured
from graphgate.steps.probes.judge.base import Judge
from graphgate.steps.probes.judge.case_drift import CaseDrift
from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.judge.known_answers import Misses
from graphgate.steps.probes.judge.whole_reply import Mismatch, mismatch_of, unlikely_choice
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.result import Finding, finding


class FixedJudge(Judge):
    """Judges greedy requests whose answers are known. Most probes need no other judge."""

    is_greedy = True  # if not, a reply may pass over its likeliest token

    def depending_on_a_side(self) -> Iterator[Finding]:
        evidence = self.evidence
        if self._refusal:
            yield self._refusal
            return
        if self._is_compared_on_drift:
            yield from mismatches.reported(self._mismatches(), evidence)
        for case in self._drifting_from_side:
            yield case.as_finding()
        if evidence.variant.settings.known_answers:
            yield from self._missed_answers()
        elif not evidence.side:
            yield from self._lack_of_evidence()
        for case in self._drifting_from_self:
            yield case.as_finding()
        if evidence.variant.is_the_measure:
            yield from case_drift.unsteady(evidence)
        if evidence.variant.can_measure_drift:
            yield from unmeasured.findings(evidence)
        if self._lacks_replies():
            yield finding("error", "replies_missing")

    def diagnose(self, misses: Misses) -> Finding | None:
        """Fail misses in which this probe sees a fault of its own kind, which nothing excuses."""
        return None

    @property
    def drifting_cases(self) -> list[CaseDrift]:
        if self._refusal:
            return []
        return self._drifting_from_side + self._drifting_from_self

    @cached_property
    def _refusal(self) -> Finding | None:
        """Fail on a request that we refuse and the other side answers, unless it is too long."""
        for reply in self.evidence.asked:
            is_too_long = reply.finish_reason == records.TOO_LONG
            if reply.refusal and not is_too_long and self.evidence.they_answer(reply):
                return refused_by_us_alone(self.evidence, reply, reply.refusal)
        return None

    @cached_property
    def _is_compared_on_drift(self) -> bool:
        """Say whether to compare, and not if we mostly read what the other build could not.

        A change that lets the model read is bound to drift from the old build.
        """
        evidence = self.evidence
        if not evidence.variant.can_measure_drift:
            return False
        if evidence.side != "build":
            return True
        mended = 0
        for reply in evidence.asked:
            they_miss = reply.key in evidence.theirs and not evidence.they_read(reply)
            if they_miss and evidence.always_reads(reply):
                mended += 1
        return 2 * mended <= len(evidence.asked)

    @cached_property
    def _drifting_from_side(self) -> list[CaseDrift]:
        evidence = self.evidence
        if not self._is_compared_on_drift:
            return []
        gaps = evidence.variant.gaps
        return case_drift.drifting(
            evidence, evidence.drift_from_side, evidence.side, gaps, evidence.limits
        )

    @cached_property
    def _drifting_from_self(self) -> list[CaseDrift]:
        evidence = self.evidence
        gaps = known_gaps.applying(evidence.variant.folder, None)
        limits = evidence.variant.own_limits
        return case_drift.drifting(evidence, evidence.drift_from_self, None, gaps, limits)

    def _mismatches(self) -> Iterator[Mismatch]:
        """Find the replies that differ from the other side's in more than drift."""
        evidence = self.evidence
        for reply in evidence.asked + evidence.controls:
            theirs = evidence.theirs.get(reply.key)
            if not theirs:
                continue
            mismatch = mismatch_of(reply, theirs, evidence.limits)
            if self.is_greedy and not mismatch:
                mismatch = unlikely_choice(reply, theirs, evidence.limits)
            if mismatch:
                yield mismatch

    def _missed_answers(self) -> Iterator[Finding]:
        for case in self.evidence.cases:
            misses = Misses(self.evidence, case)
            if not misses.once:
                continue
            fault = misses.proven_fault() or self.diagnose(misses)
            if fault:
                yield fault
            else:
                yield misses.unproven()

    def _lack_of_evidence(self) -> Iterator[Finding]:
        """Report a model that knows no answers, and whose drift has nothing to be measured from."""
        evidence = self.evidence
        if not evidence.variant.is_the_measure:
            yield finding("error", "needs_baseline")
            return
        # That the baseline repeats its own log-probabilities is its only evidence.
        needed = [reply for reply in evidence.asked if not reply.is_optional]
        is_unmeasured = any(not is_measured(reply.steps) for reply in needed)
        repeated = [reply for reply in needed if reply.is_repeated]
        if is_unmeasured or any(evidence.noise(reply) is None for reply in repeated):
            total = len(evidence.asked)
            yield finding("error", "no_logprobs", count=total, total=total, against=None)

    def _lacks_replies(self) -> bool:
        """Say whether the other side has a reply in one of our scenes that we lack."""
        our_scenes = {reply.scene for reply in self.evidence.replies}
        our_keys = {reply.key for reply in self.evidence.replies}
        only_theirs = self.evidence.theirs.keys() - our_keys
        return any(records.scene_of(key) in our_scenes for key in only_theirs)


def refused_by_us_alone(evidence: ProbeEvidence, reply: ProbeReply, words: str | None) -> Finding:
    """Fail a request that the other side answers, and that we turned down with these words."""
    facts = {"refusal": words, "case": reply.case, "scene": reply.scene}
    return Finding(
        verdict="fail",
        kind="traffic_refused",
        facts=facts | {"against": evidence.against},
        side=evidence.side,
        request=reply.as_scene(),
        symptom=(words,),
    )
