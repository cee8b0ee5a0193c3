"""Drift that was to gate a fixed probe, and could not be measured, leaves it with no verdict."""

from collections.abc import Iterator

from graphgate.engine.replies import is_measured
from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.result import Finding, Verdict, finding


def findings(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Report the requests that should have been compared with the other side, and were not."""
    needed = []
    has_newer_requests = False
    for reply in evidence.asked + evidence.controls:
        if reply.is_optional and not evidence.they_answer(reply):
            if not reply.prompt_tokens:
                yield finding("warn", "refused", case=reply.case)
            elif reply.steps and not is_measured(reply.steps):
                needed.append(reply)  # what is no number is wrong with no other side too
        elif reply.scene in evidence.variant.scenes_too_new:
            has_newer_requests = True
        else:
            needed.append(reply)
    if has_newer_requests or _reference_lacks_optional_requests(evidence):
        yield finding("warn", "older_reference", against=evidence.against)
    lacking = [reply for reply in needed if not is_measured(reply.steps)]
    if lacking:
        yield _our_lack(evidence, lacking, len(needed))
    elif evidence.side:
        yield from _their_lack(evidence, needed)


def _reference_lacks_optional_requests(evidence: ProbeEvidence) -> bool:
    if evidence.side != "reference":
        return False
    return any(reply.is_optional and reply.key not in evidence.theirs for reply in evidence.asked)


def _our_lack(evidence: ProbeEvidence, lacking: list[ProbeReply], total: int) -> Finding:
    """Report replies of ours whose log-probabilities are missing, or are no numbers."""
    facts = {"count": len(lacking), "total": total, "against": evidence.against}
    verdict = evidence.limits.gated("error")
    if any(reply.steps for reply in lacking):
        return Finding(verdict=verdict, kind="logprobs_not_finite", facts=facts, side=evidence.side)
    if not evidence.side:
        verdict = "warn"
    return Finding(verdict=verdict, kind="no_logprobs", facts=facts, side=evidence.side)


def _their_lack(evidence: ProbeEvidence, needed: list[ProbeReply]) -> Iterator[Finding]:
    """Report the requests for which the other side has no log-probabilities."""
    count = sum(evidence.drift_from_side(reply) is None for reply in needed)
    if not count:
        return
    verdict: Verdict = evidence.limits.gated("error")
    on_record = sum(reply.key in evidence.theirs for reply in needed)
    if evidence.variant.is_the_measure and 0 < on_record < len(needed):
        verdict = "warn"  # the baseline also answers for variants that are newer than its reference
    facts = {"count": count, "total": len(needed), "against": evidence.against}
    yield Finding(verdict=verdict, kind="nothing_to_compare", facts=facts, side=evidence.side)
