"""What every probe's judge offers."""

from collections.abc import Iterable
from typing import Any

from graphgate.steps.probes.judge import case_drift
from graphgate.steps.probes.judge.case_drift import CaseDrift, Measure
from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.result import Finding


class Judge:
    """Judges one probe of one variant: once with no other side, and then once beside each.

    judging.py adds the rules that hold for all probes, such as that no request may fail. A fail
    needs a `request`, and `sizes` or a `symptom`, by which another build's is known as the same.
    """

    def __init__(self, evidence: ProbeEvidence) -> None:
        self.evidence = evidence

    def in_any_case(self) -> Iterable[Finding]:
        """Return what the replies show by themselves, whatever any other side says."""
        return []

    def depending_on_a_side(self) -> Iterable[Finding]:
        """Return what the replies show beside the other side.

        What this returns with no side counts only for the baseline, or if there is none at all.
        """
        return []

    @property
    def drifting_cases(self) -> list[CaseDrift]:
        """Return the cases whose drift `depending_on_a_side` reports."""
        return []

    def figures(self) -> dict[str, Any]:
        """Return the probe's fields of result.json, of a `ProbeResult`."""
        evidence = self.evidence
        figures = {
            "on_images": any(reply.shown for reply in evidence.asked),
            "asked": len(evidence.asked),
            "read": sum(evidence.always_reads(reply) for reply in evidence.asked),
            "noise": self._shown(evidence.asked, evidence.noise),
            "limits": sorted({evidence.limits.of(reply) for reply in evidence.asked}),
            "drift_gates": evidence.limits.gates,
            "completion_tokens": sum(reply.completion_tokens for reply in evidence.replies),
        }
        return figures | self.drift_figures()

    def drift_figures(self) -> dict[str, Any]:
        """Return each request's drift from the other side, and each text control's."""
        evidence = self.evidence
        if not (evidence.side and evidence.variant.can_measure_drift):
            return {}
        return {
            "drift": self._shown(evidence.asked, evidence.drift_from_side),
            "control": self._shown(evidence.controls, evidence.drift_from_side),
        }

    def _shown(self, replies: list[ProbeReply], measure: Measure) -> list[float]:
        return self.evidence.limits.shown(case_drift.rounded(replies, measure))
