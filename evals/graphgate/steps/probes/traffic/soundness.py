"""What `traffic` shows of a server apart from any difference: a crash, or a lack of evidence."""

from collections.abc import Iterator

from graphgate.engine.replies import DIGITS, is_measured
from graphgate.steps.probes import measures
from graphgate.steps.probes.asking.crashes import CrashState
from graphgate.steps.probes.drift import Drift
from graphgate.steps.probes.judge import known_gaps
from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.result import Finding, ProbeRequest, finding
from graphgate.twins.twin import Twin


def crash(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Fail a server that died of a fault of its own while it was sent a generated scene."""
    stored = evidence.variant.folder.read(CrashState)
    flight = stored.crashed_on
    if flight:
        yield Finding(
            verdict="fail",
            kind="traffic_crash",
            facts={"crash": stored.crash, "scene": flight.scene, "requests": flight.requests},
            request=ProbeRequest(scene=flight.scene, case=""),
            symptom=(stored.crash,),
        )


def unseen_patch(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Report two images that differ in one patch, and get the very same log-probabilities.

    A processor may cut some pixels off. Where there is an oracle, that tells whether it should.
    """
    if evidence.variant.folder.manifest.settings.oracle:
        return
    unseen = []
    for reply in evidence.asked:
        unpatched = evidence.summaries.get(reply.like_key)
        if unpatched and measures.are_same(reply.steps, unpatched.steps):
            unseen.append(reply)
    if not unseen:
        return
    must_have_seen = [reply for reply in unseen if _follows_every_pixel(evidence, reply)]
    first = (must_have_seen or unseen)[0]
    yield Finding(
        verdict="fail" if must_have_seen else "warn",
        kind="traffic_patch_unseen",
        facts={"scene": first.scene, "case": first.case},
        request=first.as_scene(),
        symptom=(first.index,),
    )


def _follows_every_pixel(evidence: ProbeEvidence, reply: ProbeReply) -> bool:
    """Say whether it is a twin's reply, to an image that can't have left a sliding window."""
    sizes = evidence.variant.state.sizes
    if sizes and sizes.slides and reply.prompt_tokens > sizes.window:
        return False
    return Twin.named(evidence.variant.folder.model) is not None


def evidence_of_copies(
    evidence: ProbeEvidence, pairs: list[tuple[ProbeReply, ProbeReply]], drifts: list[Drift]
) -> Iterator[Finding]:
    """Say how many of the requests could be compared with their copies, and why others not."""
    refused = [copy for reply, copy in pairs if reply.refusal and copy.refusal]
    if refused:
        first = refused[0]
        facts = {"count": len(refused), "case": first.case, "refusal": first.refusal}
        yield finding("warn", "traffic_never_answered", **facts)
    yield from _lack_of_logprobs(evidence)
    if 4 * len(drifts) <= len(pairs):  # a limit of one image a request rules out about half
        verdict = evidence.limits.gated("error")
        yield finding(verdict, "traffic_unmeasured", count=len(drifts), total=len(pairs))
    else:
        largest = round(max(drift.nats for drift in drifts), DIGITS)
        yield finding("pass", "traffic_held", count=len(drifts), largest=largest)


def none_cancelled(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Warn that no request was cancelled, if a known gap forbade that."""
    reasons = known_gaps.why_no_cancelling(evidence.variant.folder)
    if reasons:
        yield finding("warn", "none_cancelled", reasons=reasons)


def _lack_of_logprobs(evidence: ProbeEvidence) -> Iterator[Finding]:
    answered = [reply for reply in evidence.asked if reply.completion_tokens and reply.has_logprobs]
    lacking = [reply for reply in answered if not is_measured(reply.steps)]
    facts = {"count": len(lacking), "total": len(answered), "against": None}
    if any(reply.steps for reply in lacking):
        yield finding(evidence.limits.gated("error"), "logprobs_not_finite", **facts)
    elif lacking:
        yield finding("warn", "no_logprobs", **facts)
