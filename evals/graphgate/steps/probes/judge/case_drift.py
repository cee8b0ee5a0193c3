"""Measures the drift of fixed requests, case by case, and reports what drift.py makes of it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from graphgate.engine.replies import DIGITS
from graphgate.steps.probes import drift, measures
from graphgate.steps.probes.drift import Drift, Grade, Limits
from graphgate.steps.probes.judge import known_gaps
from graphgate.steps.probes.judge.evidence import Case, ProbeEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.records import BaselineReply
from graphgate.store.result import Finding, Role, Verdict, finding
from graphgate.suite.schema import KnownGap

# Gives a reply's distance from something, in nats, or None if that can't be measured.
Measure = Callable[[ProbeReply], float | None]


@dataclass(frozen=True)
class CaseDrift:
    """A case that drifts far enough to be reported."""

    evidence: ProbeEvidence
    case: Case
    drifts: list[Drift]  # those of its text controls too
    grade: Grade
    gaps: list[KnownGap]
    side: Role | None  # None if the server is compared with itself

    @property
    def largest(self) -> float:
        return max(measured.nats for measured in self.drifts)

    @property
    def is_within_a_gap(self) -> bool:
        """Say whether a known gap widens a limit here, and no request is past what is allowed."""
        for measured in self.drifts:
            if measured.nats > max(measured.limit, known_gaps.bound(self.gaps, measured.reply)):
                return False
        return self._has_a_gap

    @property
    def is_unexplained(self) -> bool:
        """Say whether neither a known gap nor noise accounts for it."""
        return not self.is_within_a_gap and self.grade is not Grade.TOO_NOISY

    @property
    def verdict(self) -> Verdict:
        if self.case.asked[0].only_warns:
            return "warn"
        return self.evidence.limits.verdict(self.grade)

    def as_finding(self) -> Finding:
        """Report it as a known gap, a lost rotation, too noisy to tell, or plain drift."""
        first = self.case.asked[0]
        if self.is_within_a_gap:
            return Finding(
                verdict="warn",
                kind="within_gap",
                facts={"largest": self.largest, "scene": first.scene, "is_known": True},
                request=first.as_scene(),
                is_known_gap=True,
            )
        if first.only_warns and _has_lost_likeness(self.evidence, first):
            return Finding(
                verdict=self.evidence.limits.gated("fail"),
                kind="rotation_lost",
                facts={"case": first.case, "scene": first.scene, "against": self._against},
                side=self.side,
                request=first.as_scene(),
                symptom=(first.index,),
            )
        if self.grade is Grade.TOO_NOISY:
            return self.typed(finding(self.verdict, "too_noisy", **self.facts()))
        return self.typed(finding(self.verdict, "drift", **self.facts()))

    def facts(self) -> dict[str, Any]:
        """Return what a sentence about this drift may tell."""
        asked = self._nats(of_controls=False)
        controls = self._nats(of_controls=True)
        facts = {
            "case": self.case.name,
            "scene": self.case.asked[0].scene,
            "against": self._against,
            "either_side": self.side is not None,
            "drift": drift.median(asked),
            "largest": max(asked),
            "requests": len(asked),
            "limit": min(measured.limit for measured in self.drifts),
            "text": drift.median(controls) if controls else None,
            "text_drifts": drift.text_drifts(self.drifts),
            "noise": self._noise,
        }
        if self._has_a_gap:
            facts["gap"] = known_gaps.total(self.gaps)
        return facts

    def typed(self, reported: Finding) -> Finding:
        """Return a finding about this drift, with its place and its sizes filled in."""
        asked = self._nats(of_controls=False)
        controls = self._nats(of_controls=True)
        reported.side = self.side
        reported.request = self.case.asked[0].as_scene()
        reported.sizes = (drift.median(asked), max(asked), drift.median(controls), self._noise)
        reported.sizes += (max(controls, default=0),)
        reported.symptom = (len(asked), drift.text_drifts(self.drifts))
        reported.may_be_either_side = self.side is not None
        return reported

    @property
    def _against(self) -> str | None:
        return self.evidence.against if self.side else None

    @property
    def _noise(self) -> float:
        return drift.median(rounded(self.case.asked, self.evidence.noise))

    @property
    def _has_a_gap(self) -> bool:
        return any(
            known_gaps.bound(self.gaps, measured.reply) > measured.limit for measured in self.drifts
        )

    def _nats(self, of_controls: bool) -> list[float]:
        """Return the drifts of the text controls, or those of the other requests."""
        values = []
        for measured in self.drifts:
            if measured.reply.control == of_controls:
                values.append(round(measured.nats, DIGITS))
        return values


def drifting(
    evidence: ProbeEvidence,
    measure: Measure,
    side: Role | None,
    gaps: list[KnownGap],
    limits: Limits,
) -> list[CaseDrift]:
    """Return the cases that do not hold by this measure. `side` is what it measures against."""
    cases = []
    for case in evidence.cases:
        drifts = _drifts(evidence, case.asked, measure, limits)
        if not drifts:
            continue
        drifts += _drifts(evidence, case.controls, measure, limits)
        usual_noise = _usual_share(case.asked, evidence.noise, limits)
        grade = drift.grade(drifts, usual_noise, limits)
        if grade is not Grade.HELD:
            cases.append(CaseDrift(evidence, case, drifts, grade, gaps, side))
    return cases


def unsteady(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Report a baseline that drifts from itself past the limit, as it is no measure for others."""
    for case in evidence.cases:
        if _usual_share(case.asked, evidence.own_noise, evidence.variant.own_limits) > 1:
            noise = drift.median(rounded(case.asked, evidence.own_noise))
            yield finding(evidence.limits.gated("error"), "unsteady", case=case.name, noise=noise)


def rounded(replies: Iterable[ProbeReply], measure: Measure) -> list[float]:
    """Measure those replies that can be measured, to as many digits as are kept."""
    return [round(nats, DIGITS) for _, nats in _measured(replies, measure)]


def _measured(
    replies: Iterable[ProbeReply], measure: Measure
) -> Iterator[tuple[ProbeReply, float]]:
    for reply in replies:
        nats = measure(reply)
        if nats is not None:
            yield reply, nats


def _drifts(
    evidence: ProbeEvidence, replies: list[ProbeReply], measure: Measure, limits: Limits
) -> list[Drift]:
    drifts = []
    for reply, nats in _measured(replies, measure):
        # A request that was asked twice must have gone wrong both times.
        lasting = min(rounded(evidence.attempts[reply.key], measure))
        noise = evidence.noise(reply) or 0
        drifts.append(Drift(reply, nats, limits.of(reply), lasting, noise))
    return drifts


def _usual_share(replies: list[ProbeReply], measure: Measure, limits: Limits) -> float:
    """Return the median of a measure, with each value as a share of its request's limit."""
    pairs = _measured(replies, measure)
    return drift.median(nats / limits.of(reply) for reply, nats in pairs)


def _has_lost_likeness(evidence: ProbeEvidence, reply: ProbeReply) -> bool:
    """Say whether only the other side answers this request as it answers the one it is like."""
    limit = evidence.limits.of(reply)
    they_do = _answers_alike(evidence.theirs, reply, limit)
    return they_do and not _answers_alike(evidence.summaries, reply, limit)


def _answers_alike(replies: dict[str, BaselineReply], reply: ProbeReply, limit: float) -> bool:
    if reply.key not in replies or reply.like_key not in replies:
        return False
    apart = measures.drift(replies[reply.key].steps, replies[reply.like_key].steps)
    return apart is not None and apart <= limit
