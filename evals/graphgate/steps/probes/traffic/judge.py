"""The findings of `traffic`: about the server beside its own copies, and beside another side."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from graphgate.engine.replies import NO_LIMITS
from graphgate.steps.probes import drift
from graphgate.steps.probes.drift import Drift, Grade
from graphgate.steps.probes.judge import mismatches, pairs
from graphgate.steps.probes.judge.base import Judge
from graphgate.steps.probes.judge.pairs import Allowance, BothSides
from graphgate.steps.probes.judge.whole_reply import Fault, Mismatch
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.traffic import exactness, rules, soundness
from graphgate.store.result import Finding, finding


class TrafficJudge(Judge):
    """Judges scenes with copies. For the rule on drift, all of their requests are one group."""

    def in_any_case(self) -> Iterator[Finding]:
        yield from soundness.crash(self.evidence)
        yield from rules.first_breaches(self.evidence)
        yield from self._beside_the_copies()
        yield from soundness.unseen_patch(self.evidence)
        reply_pairs: list[tuple[ProbeReply, ProbeReply]] = []
        for first, *_ in self._scenes:
            reply_pairs += pairs.with_their_copies(first)
        yield from soundness.evidence_of_copies(self.evidence, reply_pairs, self._from_copies)
        yield from soundness.none_cancelled(self.evidence)
        yield from exactness.of_itself(self.evidence)
        yield from rules.unseen_draws(self.evidence)
        yield from rules.unsent(self.evidence)

    def depending_on_a_side(self) -> Iterator[Finding]:
        evidence = self.evidence
        if not (evidence.side and evidence.variant.can_measure_drift):
            return
        unexcused = []
        excused = 0
        for request in self._requests:
            mismatch = request.mismatch(self._allowance)
            if mismatch and self._allowance.excuses(mismatch):
                excused += 1
            elif mismatch:
                unexcused.append(mismatch)
        yield from self._in_a_gap(excused)
        yield from mismatches.reported(unexcused, evidence)
        yield from self._graded(self._to_grade(self._from_side, unexcused))
        comparable = [reply for reply in evidence.asked if not self._is_mended(reply)]
        yield from exactness.beside_a_side(comparable, evidence)
        with_settings = [request for request in self._requests if request.copy.fields]
        if not (unexcused or self._from_side):
            yield self._nothing_to_compare()
        elif with_settings and not any(request.theirs for request in with_settings):
            yield finding("warn", "settings_not_compared", against=evidence.against)
        if self._mended_fields:
            names = sorted(self._mended_fields)
            yield finding("pass", "settings_mended", names=names, against=evidence.against)

    def figures(self) -> dict[str, Any]:
        # It has both images and text, so it speaks for neither.
        return super().figures() | {"noise": self._rounded(self._from_copies), "on_images": None}

    def drift_figures(self) -> dict[str, Any]:
        if not (self.evidence.side and self.evidence.variant.can_measure_drift):
            return {}
        return {"drift": self._rounded(self._from_side), "control": []}

    @cached_property
    def _allowance(self) -> Allowance:
        variant = self.evidence.variant
        context = variant.state.sizes.context if variant.state.sizes else 0
        return Allowance(variant.limits, variant.gaps, context, variant.their_record.context)

    @cached_property
    def _scenes(self) -> list[list[list[ProbeReply]]]:
        """Return each scene's attempts, and each attempt's replies."""
        by_scene: dict[str, dict[int, list[ProbeReply]]] = {}
        for reply in sorted(self.evidence.replies, key=lambda reply: reply.attempt):
            attempts = by_scene.setdefault(reply.scene, {})
            attempts.setdefault(reply.attempt, []).append(reply)
        return [list(attempts.values()) for attempts in by_scene.values()]

    @cached_property
    def _requests(self) -> list[BothSides]:
        requests = []
        for first, *_ in self._scenes:
            for request in pairs.beside_a_side(first, self.evidence.theirs):
                if not self._is_mended(request.copy):
                    requests.append(request)
        return requests

    @cached_property
    def _mended_fields(self) -> frozenset[str]:
        return rules.mended_fields(self.evidence)

    def _is_mended(self, reply: ProbeReply) -> bool:
        """Say whether a request asks for what the other build gets wrong, and ours does not."""
        if not reply.prompt_tokens:  # to refuse it is not to mend it
            return False
        for name in self._mended_fields.intersection(reply.fields):
            if reply.fields[name] != NO_LIMITS.get(name):
                return True
        return False

    @cached_property
    def _from_copies(self) -> list[Drift]:
        """Measure each request's drift from its copy, on the first attempt."""
        allowance = Allowance.of_itself(self.evidence.variant.folder)
        drifts = []
        for first, *_ in self._scenes:
            for reply, copy in pairs.with_their_copies(first):
                nats = pairs.drift_from_copy(reply, copy)
                if nats is not None:
                    drifts.append(allowance.as_drift(reply, nats))
        return drifts

    @cached_property
    def _from_side(self) -> list[Drift]:
        """Measure each request's drift from the other side."""
        drifts = []
        for request in self._requests:
            nats = request.least_drift()
            if nats is not None:
                drifts.append(self._allowance.as_drift(request.copy, nats))
        return drifts

    def _beside_the_copies(self) -> Iterator[Finding]:
        """Fail what went wrong again when its scene was played again, and warn of the rest."""
        twice = []
        once = []
        excused = 0
        for first, *again in self._scenes:
            of_first, excused_here = self._mismatches_with_copies(first)
            excused += excused_here
            # A race may hit another request each time, so any of the scene will do.
            if any(self._mismatches_with_copies(replies)[0] for replies in again):
                twice += of_first
            else:
                once += of_first
        yield from mismatches.reported(twice, self.evidence)
        by_chance = {mismatch.reply.key for mismatch in once}
        drifts = []
        for measured in self._to_grade(self._from_copies, twice):
            if measured.reply.key in by_chance:
                measured = replace(measured, lasting=0)
            drifts.append(measured)
        for graded in self._graded(drifts):
            if graded.verdict != "warn" or twice or not once:  # or two warnings say the same
                yield graded
        if once:
            facts = mismatches.facts_of(once[0], len(once), self.evidence)
            request = once[0].reply.as_request()
            yield Finding(verdict="warn", kind="traffic_once", facts=facts, request=request)
        yield from self._in_a_gap(excused)

    def _mismatches_with_copies(self, replies: list[ProbeReply]) -> tuple[list[Mismatch], int]:
        """Return the mismatches of one attempt that count, and how many a known gap excuses."""
        every = list(pairs.mismatches_with_copies(replies, self._allowance))
        counted = [mismatch for mismatch in every if not self._allowance.excuses(mismatch)]
        return counted, len(every) - len(counted)

    def _to_grade(self, drifts: list[Drift], failed: list[Mismatch]) -> list[Drift]:
        """Leave out the requests that a known gap bears on, or that fail in some other way."""
        told = set()
        for mismatch in failed:
            if mismatch.fault is not Fault.DRIFT:
                told.add(mismatch.reply.key)
        kept = []
        for measured in drifts:
            if measured.reply.key not in told and not self._allowance.is_in_a_gap(measured.reply):
                kept.append(measured)
        return kept

    def _graded(self, drifts: list[Drift]) -> Iterator[Finding]:
        """Report what the rule on drift makes of these. The noise is the drift from the copies."""
        evidence = self.evidence
        noisy = self._from_copies if evidence.side else drifts
        grade = drift.grade(
            drifts, drift.median(measured.share for measured in noisy), evidence.limits
        )
        if grade is Grade.HELD:
            return
        culprits = self._culprits(drifts)
        first = Mismatch(culprits[0].reply, Fault.DRIFT, nats=culprits[0].nats)
        facts = mismatches.facts_of(first, len(culprits), evidence)
        verdict = evidence.limits.verdict(grade)
        if grade is Grade.TOO_NOISY:
            noise = drift.median(measured.nats for measured in noisy)
            reported = finding(verdict, "traffic_too_noisy", **facts, noise=noise)
        else:
            reported = finding(verdict, "traffic_drift", **facts, is_slight=grade is Grade.SLIGHT)
        reported.side = evidence.side
        reported.request = first.reply.as_request()
        reported.sizes = (culprits[0].nats, max(measured.nats for measured in culprits))
        reported.symptom = (len(culprits),)
        reported.may_be_either_side = evidence.side is not None
        yield reported

    def _culprits(self, drifts: list[Drift]) -> list[Drift]:
        """Pick what a finding is about: gross drifts, or those past the limit, or the largest."""
        gross = [measured for measured in drifts if measured.is_gross(self.evidence.limits)]
        if gross:
            return gross
        past_the_limit = [measured for measured in drifts if measured.share > 1]
        if past_the_limit:
            return past_the_limit
        return [max(drifts, key=lambda measured: measured.share)]

    def _in_a_gap(self, count: int) -> Iterator[Finding]:
        if count:
            yield Finding(
                verdict="warn",
                kind="traffic_in_gap",
                facts={"count": count, "against": self.evidence.against, "is_known": True},
                side=self.evidence.side,
                is_known_gap=True,
            )

    def _nothing_to_compare(self) -> Finding:
        evidence = self.evidence
        count = len(evidence.asked)
        facts = {"count": count, "total": count, "against": evidence.against}
        if evidence.side == "reference":  # it may have been recorded with another seed
            lack = finding("warn", "traffic_not_in_reference", **facts)
        else:
            lack = finding(evidence.limits.gated("error"), "nothing_to_compare", **facts)
        lack.side = evidence.side
        return lack

    def _rounded(self, drifts: list[Drift]) -> list[float]:
        return self.evidence.limits.shown(measured.nats for measured in drifts)
