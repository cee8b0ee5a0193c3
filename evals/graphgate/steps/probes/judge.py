"""Each probe's findings, from its known answers and its drift, and whether those are evidence."""

from collections.abc import Iterator
from typing import Any

from graphgate.engine.settings import REPLAY_WINDOW
from graphgate.steps.probes import decoding, drift, known_answers, many_images, measures, records
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.probe_replies import NEED_NO_IMAGES, ProbeReplies, TheirReplies
from graphgate.steps.probes.records import STEP, ProbeReply, ProbeSettings, ProbeState
from graphgate.steps.step import HELD, UNFINISHED, WHOLE_VARIANT, Judgement
from graphgate.store.result import Finding, finding, gravest
from graphgate.store.sides import Side, resolve
from graphgate.store.variant_folder import VariantFolder

# One large word or one colour in one image. A model that sees at all gets some of these.
_PLAIN = ("image", "colours", "jpeg", "same-text", "repeat", "image-sizes", "concurrent")


def alone(own: VariantFolder) -> dict[str, Judgement]:
    settings, state = own.settings(ProbeSettings), own.read(ProbeState)
    replies, limits = records.current_replies(own), drift.limits(own)
    reports_cache = state.reports_cache or any(reply.cached_tokens for reply in replies)
    judged = {}
    for name in settings.probes:
        probe = ProbeReplies([reply for reply in replies if reply.probe == name], replies)
        if name in state.probes_left_out:
            judged[name] = Judgement([finding("skip", "left_out", why=state.probes_left_out[name])])
            continue
        part = judged[name] = _probe_alone(name, probe, limits, settings.known_answers, own)
        if state.has_cache:
            part.findings += _cache_hits(probe, limits, reports_cache)
        if not (probe.replies and STEP in own.state.done):
            part.findings = [*_failures(part.findings), UNFINISHED]
            part.if_uncompared = _failures(part.if_uncompared)
        part.figures = _figures(own, probe, limits, part.findings + part.if_uncompared)
    judged[WHOLE_VARIANT] = Judgement()
    if STEP in own.state.done:
        judged[WHOLE_VARIANT] = _variant_alone(own, settings, state, replies)
    return judged


def _probe_alone(
    name: str, probe: ProbeReplies, limits: Limits, knows_answers: bool, own: VariantFolder
) -> Judgement:
    part, failed = Judgement(), [reply.error for reply in probe.replies if reply.error]
    if failed:
        facts = {"count": len(failed), "total": len(probe.replies), "first": failed[0]}
        part.findings.append(finding("error", "requests_failed", **facts))
    if name == decoding.NAME:
        part.findings += list(decoding.findings(probe, limits)) or [HELD]
        return part
    if name == many_images.NAME:
        findings = part.findings if knows_answers else part.if_uncompared
        findings += list(many_images.findings(probe, limits, knows_answers)) or [HELD]
        return part
    # Only the baseline's misses are the model's own. Any other's need a side to tell.
    doubts = part.findings if own.is_baseline else part.if_uncompared
    if knows_answers:
        doubts += known_answers.findings(probe, is_baseline=own.is_baseline)
    elif not own.is_baseline:
        doubts.append(finding("error", "needs_baseline"))
    elif any(probe.noise(reply) is None for reply in probe.asked):  # its only evidence
        total = len(probe.asked)
        doubts.append(finding("error", "no_logprobs", count=total, total=total, against=None))
    doubts += drift.findings(probe, limits, probe.drift_from_self, None)
    if own.is_baseline:
        part.findings += drift.unsteady(probe, limits)
    part.if_uncompared += drift.unmeasured(probe, limits, is_baseline=own.is_baseline)
    doubts.append(HELD)
    return part


def beside(own: VariantFolder, other: Side) -> dict[str, Judgement]:
    theirs = other.read(TheirReplies, STEP)
    if other.role == "baseline" and not theirs:
        return {}  # it has no pass itself
    if other.role == "reference":  # which only stands in for the baseline
        for side in resolve(own).usable:
            if side.role == "baseline" and side.read(TheirReplies, STEP):
                return {}
    theirs = theirs or TheirReplies({})
    settings, state = own.settings(ProbeSettings), own.read(ProbeState)
    replies, limits = records.current_replies(own), drift.limits(own, theirs.replays)
    has_other_tokenizer = other.model != own.model and theirs.tokenizer_is_not(state.tokenizer)
    is_baseline, judged = own.is_baseline and other.role != "build", {}
    for name in settings.probes:
        probe = ProbeReplies([r for r in replies if r.probe == name], replies, other, theirs)
        if name == decoding.NAME or not probe.replies or name in state.probes_left_out:
            continue
        findings: list[Finding] = []
        if name == many_images.NAME and settings.known_answers:  # then it is its own measure
            judged[name] = Judgement(figures={"drift": drift.values(probe.asked, probe.drift)})
            continue
        if name == many_images.NAME:
            findings += many_images.findings(probe, limits, known_answers=False)
        else:
            if not (has_other_tokenizer or (other.role == "build" and _reads_better(probe))):
                findings += drift.findings(probe, limits, probe.drift, other.label)
            if settings.known_answers:
                findings += known_answers.findings(probe, is_baseline=is_baseline)
            findings += drift.findings(probe, limits, probe.drift_from_self, None)
            if not has_other_tokenizer:
                findings += drift.unmeasured(probe, limits, is_baseline=is_baseline)
            findings += [*drift.acceptance(probe), *_lacking(probe)]
        findings = findings or [HELD] if STEP in own.state.done else _failures(findings)
        judged[name] = Judgement(findings, _figures(own, probe, limits, findings))
        if has_other_tokenizer:
            judged[name].figures |= {"drift": [], "control": []}
    _name_a_general_fault_first(judged)
    whole = judged[WHOLE_VARIANT] = Judgement(figures={"probes_against": other.label})
    if STEP not in own.state.done:
        return judged
    if theirs.sees_images and not state.sees_images:
        whole.findings.append(finding("error", "lost_images", against=other.label))
    keys = {r.key for r in replies if r.expected and not r.error and r.probe != many_images.NAME}
    if has_other_tokenizer:
        whole.findings.append(finding("error", "other_tokenizer", against=other.label))
        whole.findings[-1].verdict = "note" if settings.known_answers else "error"
    elif keys and keys.isdisjoint(theirs.replies):
        facts = {"count": len(keys), "total": len(keys), "against": other.label}
        whole.findings.append(finding(limits.gated("error"), "nothing_to_compare", **facts))
    return judged


def _failures(findings: list[Finding]) -> list[Finding]:
    """Of probes that were not asked to their end, only a fail is sure."""
    return [one for one in findings if one.verdict == "fail"]


def _lacking(probe: ProbeReplies) -> Iterator[Finding]:
    scenes = {reply.scene for reply in probe.replies}
    stored = {reply.key for reply in probe.replies}
    if any(key.rpartition("-")[0] in scenes for key in probe.theirs.keys() - stored):
        yield finding("error", "replies_missing")


def _reads_better(probe: ProbeReplies) -> bool:
    """A change that lets the model read what it could not is bound to drift from the old build."""
    fixed = 0
    for reply in probe.asked:
        theirs = probe.theirs.get(reply.key)
        fixed += bool(theirs and not theirs.read and probe.own[reply.key].read)
    return 2 * fixed > len(probe.asked)


def _cache_hits(probe: ProbeReplies, limits: Limits, is_reported: bool) -> Iterator[Finding]:
    """A probe of the prefix cache that never hit it has tested nothing."""
    meant = [reply for reply in probe.asked if reply.must_be_cached]
    if not meant:
        return
    best = max(meant, key=lambda reply: reply.cached_tokens)
    facts = {"cached": best.cached_tokens, "tokens": best.prompt_tokens}
    if not is_reported:
        yield finding("pass", "hit_not_reported")
    elif best.cached_tokens + REPLAY_WINDOW * limits.replays < best.must_be_cached:
        yield finding("error", "cache_missed", **facts)
    else:
        yield finding("pass", "cache_hit", **facts)


def _figures(
    own: VariantFolder, probe: ProbeReplies, limits: Limits, findings: list[Finding]
) -> dict[str, Any]:
    if not probe.replies:
        return {}
    verdict = gravest(findings)
    scene = next((one.facts.get("scene") for one in findings if one.verdict == verdict), None)
    requests = []
    for index in sorted({reply.index for reply in probe.replies if reply.scene == scene}):
        requests.append(f"variants/{own.name}/{records.request_file(str(scene), index)}")
    figures = {
        "on_images": any(reply.shown for reply in probe.asked),
        "asked": len(probe.asked),
        "read": sum(probe.own[reply.key].read for reply in probe.asked),
        "noise": drift.values(probe.asked, probe.noise),
        "limits": sorted({limits.of(reply) for reply in probe.asked}),
        "completion_tokens": sum(reply.completion_tokens for reply in probe.replies),
        "requests": requests,
    }
    apart = drift.values(probe.asked, decoding.drift)
    if probe.against or apart:
        figures["drift"] = apart or drift.values(probe.asked, probe.drift)
        figures["control"] = drift.values(probe.controls, probe.drift)
    return figures


def _name_a_general_fault_first(judged: dict[str, Judgement]) -> None:
    """A slight fault in all images may fail only a harder probe, and seem to be of its kind."""
    plain = judged.get("image")
    failed = next((part for part in judged.values() if part.verdict == "fail"), None)
    if plain and plain.verdict == "warn" and failed and failed.figures["on_images"]:
        for slight in plain.findings:
            if slight.kind == "drift":
                failed.findings.insert(0, finding("fail", "drift_in_general", **slight.facts))
                return


def _variant_alone(
    own: VariantFolder, settings: ProbeSettings, state: ProbeState, replies: list[ProbeReply]
) -> Judgement:
    """Misses that all sides share only warn. But a server must have read something."""
    whole = Judgement()
    if set(state.probe_scenes) - {reply.scene for reply in replies}:
        whole.findings.append(finding("error", "scenes_missing"))
    needs_images = set(settings.probes) - set(NEED_NO_IMAGES)
    if state.model_has_images and needs_images and not state.sees_images:
        whole.findings.append(finding("error", "lost_images", against=None))
    replies = [reply for reply in replies if reply.expected and not reply.error]
    # What is excused by a comparison is, for the baseline, by those that others make with it.
    excusable = whole.if_uncompared
    if own.is_baseline:
        excusable = [] if len(own.manifest.steps) > 1 else whole.findings
    images = [reply for reply in replies if reply.shown and not reply.attempt]
    if settings.known_answers and replies and not any(map(measures.is_read, replies)):
        # A suite that sets its own tolerance may be one of random weights that does not say so.
        may_be_random = isinstance(settings.drift_tolerance, float) and drift.limits(own).gates
        findings = excusable if may_be_random else whole.findings
        findings.append(finding("error", "nothing_read", total=len(replies)))
    elif settings.known_answers and images and _reads_by_luck_at_most(replies):
        is_fair = any(reply.probe in _PLAIN for reply in images)
        findings = whole.findings if is_fair else excusable
        findings.append(finding("error", "blind", total=len(images)))
    if not own.is_baseline:
        whole.if_uncompared.append(finding("note", "no_baseline"))
    return whole


def _reads_by_luck_at_most(replies: list[ProbeReply]) -> bool:
    """A server that always says the same is right for one image."""
    replies = [reply for reply in replies if reply.shown]
    replies = [reply for reply in replies if reply.probe != "colours"] or replies
    asked = {tuple(reply.expected) for reply in replies}
    read = {tuple(reply.expected) for reply in replies if measures.is_read(reply)}
    return len(read) < min(2, len(asked))
