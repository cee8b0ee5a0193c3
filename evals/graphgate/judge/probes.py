"""Each probe's verdict, from its known answers and from its drift."""

from collections.abc import Iterator

from graphgate.judge import drift, known_answers
from graphgate.judge.probe_replies import Finding, ProbeReplies
from graphgate.judge.results import Check, ProbeResult, worst
from graphgate.probes import measures
from graphgate.store.records import PROBES, Baseline, ProbeReply, SuiteRecord, VariantState


def judge_probes(
    variant: str,
    settings: SuiteRecord,
    state: VariantState,
    replies: list[ProbeReply],
    baseline: Baseline | None,
    why_unfinished: Check,
) -> dict[str, ProbeResult]:
    replies = [reply for reply in replies if reply.scene in state.probe_scenes]
    legible = {r.shown[0] for r in replies if len(r.shown) == 1 and measures.is_read(r)}
    tolerance = settings.variants[variant].drift_tolerance or settings.drift_tolerance
    is_baseline = variant == settings.baseline
    results, in_general = {}, ""
    for name in settings.probes:
        if name in state.probes_left_out:
            results[name] = ProbeResult(verdict="skip", reason=state.probes_left_out[name])
            continue
        probe = ProbeReplies([reply for reply in replies if reply.probe == name], baseline)
        drifted = list(drift.findings(probe, tolerance, from_baseline=True))
        misread = known_answers.findings(probe, legible, is_baseline=is_baseline)
        findings = [
            *drifted,
            *(misread if settings.known_answers else _drift_is_evidence(probe, is_baseline)),
            *drift.findings(probe, tolerance, from_baseline=False),
            *drift.acceptance(probe),
            *_gaps(probe),
        ]
        results[name] = result = _result(variant, probe, findings)
        # A slight fault in all images may fail only a harder probe, and seem to be of its kind.
        if result.verdict == "fail" and in_general:
            result.reason, in_general = f"{in_general}, and worse: {result.reason}", ""
        elif name == "image" and result.verdict == "warn" and drifted:
            in_general = drifted[0].reason
        if not probe.replies or (PROBES not in state.done and results[name].verdict != "fail"):
            results[name] = ProbeResult(**why_unfinished.model_dump())
    return results


def _result(variant: str, probe: ProbeReplies, findings: list[Finding]) -> ProbeResult:
    verdict = worst(findings).verdict
    gravest = [finding for finding in findings if finding.verdict == verdict]
    more = f"; and {len(gravest) - 2} more" if len(gravest) > 2 else ""
    scene = gravest[0].scene if gravest else ""
    in_scene = sorted({reply.index for reply in probe.replies if reply.scene == scene})
    return ProbeResult(
        verdict=verdict,
        reason=". Also, ".join(finding.reason for finding in gravest[:2]) + more,
        asked=len(probe.asked),
        read=sum(probe.own[reply.key].read for reply in probe.asked),
        drift=probe.drifts(probe.asked),
        control=probe.drifts(probe.controls),
        noise=probe.noise(probe.asked),
        completion_tokens=sum(reply.completion_tokens for reply in probe.replies),
        requests=[f"variants/{variant}/requests/{scene}-{index:02}.json" for index in in_scene],
    )


def _drift_is_evidence(probe: ProbeReplies, is_baseline: bool) -> Iterator[Finding]:
    measured = probe.noise(probe.asked) if is_baseline else probe.drifts(probe.asked)
    if len(measured) < len(probe.asked):
        reason = "drift from the baseline was not measured, and this model knows no answers"
        yield Finding(verdict="error", reason=reason)


def _gaps(probe: ProbeReplies) -> Iterator[Finding]:
    if failed := [reply for reply in probe.replies if reply.error]:
        reason = f"{len(failed)} requests failed, the first with {failed[0].error}"
        yield Finding(verdict="error", reason=reason)
    if not any(reply.steps for reply in probe.asked):
        reason = "the server returns no log-probabilities, so drift was not measured"
        yield Finding(verdict="warn", reason=reason)
    elif probe.baseline and (lacking := len(probe.asked) - len(probe.drifts(probe.asked))):
        reason = f"{probe.baseline.name} has no log-probabilities for {lacking} of these requests"
        yield Finding(verdict="warn", reason=reason)
