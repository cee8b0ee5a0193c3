"""Each probe's verdict, from its known answers and its drift, and whether those are evidence."""

from collections.abc import Iterator
from typing import Literal

from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.steps.probes import decoding, drift, known_answers, many_images, measures, records
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.probe_replies import ProbeReplies
from graphgate.steps.probes.records import PROBES, ProbeReply, ProbeSettings, ProbeState
from graphgate.steps.step import Outcome
from graphgate.store.records import Baseline
from graphgate.store.result import Finding, ProbeResult, finding, gravest
from graphgate.store.variant_folder import AcrossBuilds, VariantFolder

# One large word or one colour in one image. A model that sees at all gets some of these.
_PLAIN = ("image", "colours", "jpeg", "same-text", "repeat", "image-sizes", "concurrent")
_NEED_NO_IMAGES = ("text", "dp-ranks", "long-answer")


def all_probes(corner: VariantFolder, baseline: Baseline | None, unfinished: Finding) -> Outcome:
    settings, state = corner.settings(ProbeSettings), corner.read(ProbeState)
    replies = records.current_replies(corner)
    limits, is_done = drift.limits(corner), PROBES in corner.state.done
    legible = {r.shown[0] for r in replies if len(r.shown) == 1 and measures.is_read(r)}
    outcome = Outcome(fields={"probes_against": baseline.name if baseline else None})
    theirs = baseline.replies if baseline else {}
    are_early = bool(theirs) and (isinstance(corner, AcrossBuilds) or not corner.baseline())
    are_early &= not any(reply.key in theirs for reply in replies if reply.is_recent)
    reports_cache = state.reports_cache or any(reply.cached_tokens for reply in replies)
    for name in settings.probes:
        if name in state.probes_left_out:
            why = finding("skip", "left_out", why=state.probes_left_out[name])
            outcome.checks[name] = ProbeResult.of(why)
            continue
        probe = ProbeReplies(
            [reply for reply in replies if reply.probe == name], baseline, are_early
        )
        found = list(_findings(name, probe, limits, legible, settings, corner))
        found += _cache_hits(probe, limits, reports_cache) if state.has_cache else []
        if probe.replies and (is_done or gravest(found) == "fail"):
            outcome.checks[name] = result = _result(corner.name, probe, found)
            result.limits = sorted({limits.of(reply) for reply in probe.asked})
            if limits.across_tokenizers and name != decoding.NAME:
                result.drift, result.control = [], []
        else:
            outcome.checks[name] = ProbeResult.of(unfinished)
    _name_a_general_fault_first(outcome)
    if is_done:
        if set(state.probe_scenes) - {reply.scene for reply in replies}:
            outcome.findings.append(finding("error", "scenes_missing"))
        outcome.findings += _lost_images(corner, settings, state, baseline)
        outcome.findings += _lack_of_evidence(corner, settings, limits, replies, baseline)
        if limits.across_tokenizers and baseline:
            verdict: Literal["note", "error"] = "note" if settings.known_answers else "error"
            outcome.findings.append(finding(verdict, "other_tokenizer", against=baseline.name))
        if not (baseline or corner.is_baseline or corner.manifest.against):
            outcome.findings.append(finding("note", "no_baseline"))
    return outcome


def _findings(
    name: str,
    probe: ProbeReplies,
    limits: Limits,
    legible: set[str],
    settings: ProbeSettings,
    corner: VariantFolder,
) -> Iterator[Finding]:
    is_baseline, is_across = corner.is_baseline, isinstance(corner, AcrossBuilds)
    if failed := [reply.error for reply in probe.replies if reply.error]:
        total = len(probe.replies)
        yield finding("error", "requests_failed", count=len(failed), total=total, first=failed[0])
    if name == decoding.NAME:
        yield from decoding.findings(probe, limits)
        return
    if name == many_images.NAME:
        yield from many_images.findings(probe, limits, settings.known_answers)
        return
    against = probe.baseline.name if probe.baseline else None
    if not (limits.across_tokenizers or _reads_better(probe, is_across)):
        yield from drift.findings(probe, limits, probe.drift, against)
    if settings.known_answers:
        yield from known_answers.findings(probe, legible, is_baseline=is_baseline)
    else:
        yield from _without_known_answers(probe, is_baseline)
    yield from drift.findings(probe, limits, probe.drift_from_self, None)
    if is_baseline:
        yield from drift.unsteady(probe, limits)
    if not limits.across_tokenizers:
        yield from drift.unmeasured(probe, limits, is_baseline=is_baseline)
    yield from drift.acceptance(probe)
    scenes = {reply.scene for reply in probe.replies}
    stored = {reply.key for reply in probe.replies}
    if any(key.rpartition("-")[0] in scenes for key in probe.theirs.keys() - stored):
        yield finding("error", "replies_missing")


def _reads_better(probe: ProbeReplies, is_across: bool) -> bool:
    """A change that lets the model read what it could not is bound to drift from the old build."""
    fixed = 0
    for reply in probe.asked:
        theirs = probe.theirs.get(reply.key)
        fixed += bool(theirs and not theirs.read and probe.own[reply.key].read)
    return is_across and 2 * fixed > len(probe.asked)


def _cache_hits(probe: ProbeReplies, limits: Limits, is_reported: bool) -> Iterator[Finding]:
    """A probe of the prefix cache that never hit it has tested nothing."""
    if not (meant := [reply for reply in probe.asked if reply.must_be_cached]):
        return
    best = max(meant, key=lambda reply: reply.cached_tokens)
    facts = {"cached": best.cached_tokens, "tokens": best.prompt_tokens}
    if not is_reported:
        yield finding("pass", "hit_not_reported")
    elif best.cached_tokens + REPLAY_WINDOW * limits.replays < best.must_be_cached:
        yield finding("error", "cache_missed", **facts)
    else:
        yield finding("pass", "cache_hit", **facts)


def _without_known_answers(probe: ProbeReplies, is_baseline: bool) -> Iterator[Finding]:
    """Drift is all the evidence that there is. For the baseline, that is drift from itself."""
    if is_baseline and not all(probe.own[reply.key].noise is not None for reply in probe.asked):
        total = len(probe.asked)
        yield finding("error", "no_logprobs", count=total, total=total, against=None)
    if not (is_baseline or probe.baseline):
        yield finding("error", "needs_baseline")


def _result(variant: str, probe: ProbeReplies, found: list[Finding]) -> ProbeResult:
    verdict = gravest(found) if found else "pass"
    scene = next((own.facts.get("scene") for own in found if own.verdict == verdict), None)
    apart = decoding.drift if probe.replies[0].probe == decoding.NAME else probe.drift
    requests = []
    for index in sorted({reply.index for reply in probe.replies if reply.scene == scene}):
        requests.append(f"variants/{variant}/{records.request_file(str(scene), index)}")
    return ProbeResult(
        verdict=verdict,
        findings=found,
        on_images=any(reply.shown for reply in probe.asked),
        asked=len(probe.asked),
        read=sum(probe.own[reply.key].read for reply in probe.asked),
        drift=drift.values(probe.asked, apart),
        control=drift.values(probe.controls, probe.drift),
        noise=drift.values(probe.asked, probe.noise),
        completion_tokens=sum(reply.completion_tokens for reply in probe.replies),
        requests=requests,
    )


def _name_a_general_fault_first(outcome: Outcome) -> None:
    """A slight fault in all images may fail only a harder probe, and seem to be of its kind."""
    plain = outcome.checks.get("image")
    failed = next((check for check in outcome.checks.values() if check.verdict == "fail"), None)
    if plain and plain.verdict == "warn" and failed and failed.on_images:
        for slight in plain.findings:
            if slight.kind == "drift":
                failed.findings.insert(0, finding("fail", "drift_in_general", **slight.facts))
                return


def _lost_images(
    corner: VariantFolder, settings: ProbeSettings, state: ProbeState, baseline: Baseline | None
) -> Iterator[Finding]:
    if state.sees_images:
        return
    if own := corner.baseline():
        baseline_sees = own.read(ProbeState).sees_images
    else:
        keys = baseline.replies if baseline else {}
        baseline_sees = any(not key.startswith(_NEED_NO_IMAGES) for key in keys)
    if baseline_sees:
        yield finding("error", "lost_images", against=baseline.name if baseline else None)
    elif state.model_has_images and set(settings.probes) - set(_NEED_NO_IMAGES):
        yield finding("error", "lost_images", against=None)


def _lack_of_evidence(
    corner: VariantFolder,
    settings: ProbeSettings,
    limits: Limits,
    replies: list[ProbeReply],
    baseline: Baseline | None,
) -> Iterator[Finding]:
    """Misses that all sides share only warn. But a server must have read something."""
    if not (replies := [reply for reply in replies if reply.expected and not reply.error]):
        return
    compared = [reply for reply in replies if reply.probe != many_images.NAME]
    if (
        baseline
        and compared
        and not limits.across_tokenizers
        and not any(reply.key in baseline.replies for reply in compared)
    ):
        facts = {"count": len(replies), "total": len(replies), "against": baseline.name}
        yield finding(limits.gated("error"), "nothing_to_compare", **facts)
    if not settings.known_answers:
        return
    is_compared = bool(baseline) or (corner.is_baseline and len(corner.manifest.steps) > 1)
    images = [reply for reply in replies if reply.shown and not reply.attempt]
    if not any(map(measures.is_read, replies)):
        # A suite that sets its own tolerance may be one of random weights that does not say so.
        if not (is_compared and isinstance(settings.drift_tolerance, float) and limits.gates):
            yield finding("error", "nothing_read", total=len(replies))
    elif images and _reads_by_luck_at_most([reply for reply in replies if reply.shown]):
        is_fair = any(reply.probe in _PLAIN for reply in images)
        if is_fair or not is_compared:
            yield finding("error", "blind", total=len(images))


def _reads_by_luck_at_most(replies: list[ProbeReply]) -> bool:
    """A server that always says the same is right for one image."""
    replies = [reply for reply in replies if reply.probe != "colours"] or replies
    asked = {tuple(reply.expected) for reply in replies}
    read = {tuple(reply.expected) for reply in replies if measures.is_read(reply)}
    return len(read) < min(2, len(asked))
