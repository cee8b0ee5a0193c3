"""The findings of `traffic`: about the server by itself, and beside another side."""

import statistics
from collections.abc import Iterator
from typing import Any

from graphgate.engine.replies import is_measured
from graphgate.steps.probes.probe_replies import ProbeReplies
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.traffic import driver, mismatches
from graphgate.steps.probes.traffic.mismatches import Mismatch, Rule
from graphgate.store.result import Finding, Verdict, finding
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder
from graphgate.twins.twin import Twin

_TIMES_NOISE = 3


def _scenes(probe: ProbeReplies) -> list[list[list[ProbeReply]]]:
    """Each scene's attempts, and each attempt's replies."""
    found: dict[str, dict[int, list[ProbeReply]]] = {}
    for reply in sorted(probe.replies, key=lambda reply: reply.attempt):
        found.setdefault(reply.scene, {}).setdefault(reply.attempt, []).append(reply)
    return [list(attempts.values()) for attempts in found.values()]


def _pairs(probe: ProbeReplies) -> list[tuple[ProbeReply, ProbeReply]]:
    return [pair for first, *_ in _scenes(probe) for pair in mismatches.pairs(first)]


def from_copies(probe: ProbeReplies) -> list[float]:
    drifts = (mismatches.drift_from_copy(*pair) for pair in _pairs(probe))
    return [round(drift, 4) for drift in drifts if drift is not None]


def from_side(probe: ProbeReplies) -> list[tuple[ProbeReply, float]]:
    found = []
    for first, *_ in _scenes(probe):
        for ours, theirs in mismatches.beside_a_side(first, probe.theirs):
            if (drift := mismatches.drift_from_side(ours, theirs)) is not None:
                found.append((ours[0], drift))
    return found


def by_itself(own: VariantFolder, probe: ProbeReplies) -> Iterator[Finding]:
    rule, twice, once, excused = driver.own_rule(own), [], [], list[Mismatch]()
    if (stored := own.read(driver.Crash)).crashed_on:
        yield finding("fail", "traffic_crash", crash=stored.crash, **stored.crashed_on.model_dump())
    for attempts in _scenes(probe):
        found = [list(mismatches.from_copies(replies, rule)) for replies in attempts]
        excused += filter(rule.excuses, found[0])
        found = [[one for one in some if not rule.excuses(one)] for some in found]
        # A race may hit another request each time, so any of the scene will do.
        if found[0] and any(found[1:]):
            twice += found[0]
        else:
            once += found[0]
    yield from _report("fail", twice, rule, probe)
    if once:
        yield finding("warn", "traffic_once", **_facts(once, rule, probe))
    if excused:
        yield finding("warn", "traffic_in_gap", count=len(excused), against=None, is_known=True)
    yield from _unseen_patches(own, probe)
    yield from _evidence(probe, rule)


def _evidence(probe: ProbeReplies, rule: Rule) -> Iterator[Finding]:
    pairs, drifts = _pairs(probe), from_copies(probe)
    if refused := [copy for reply, copy in pairs if reply.refusal and copy.refusal]:
        facts = {"count": len(refused), "case": refused[0].case, "refusal": refused[0].refusal}
        yield finding("warn", "traffic_never_answered", **facts)
    answered = [reply for reply in probe.asked if reply.completion_tokens and reply.has_logprobs]
    if lacking := [reply for reply in answered if not is_measured(reply.steps)]:
        counts = {"count": len(lacking), "total": len(answered), "against": None}
        if any(reply.steps for reply in lacking):
            yield finding(rule.limits.gated("error"), "logprobs_not_finite", **counts)
        else:
            yield finding("warn", "no_logprobs", **counts)
    if 4 * len(drifts) <= len(pairs):  # a limit of one image a request rules out about half
        facts = {"count": len(drifts), "total": len(pairs)}
        yield finding(rule.limits.gated("error"), "traffic_unmeasured", **facts)
    else:
        yield finding("pass", "traffic_held", count=len(drifts), largest=max(drifts))


def _unseen_patches(own: VariantFolder, probe: ProbeReplies) -> Iterator[Finding]:
    """A twin's output follows every pixel. An oracle can tell if its processor cuts some off."""
    by_key = {reply.key: reply for reply in probe.asked}
    for reply in probe.asked if not own.manifest.settings.oracle else ():
        other = by_key.get(f"{reply.scene}-{reply.like}")
        if other and is_measured(reply.steps) and reply.steps == other.steps:
            verdict: Verdict = "fail" if Twin.named(own.model) else "warn"
            yield finding(verdict, "traffic_patch_unseen", scene=reply.scene, case=reply.case)
            return


def beside(side: Side, probe: ProbeReplies, rule: Rule) -> Iterator[Finding]:
    found: list[Mismatch] = []
    for first, *_ in _scenes(probe):
        found += mismatches.from_a_side(first, probe.theirs, rule)
    if excused := sum(map(rule.excuses, found)):
        yield finding("warn", "traffic_in_gap", count=excused, against=side.label, is_known=True)
    if found := [one for one in found if not rule.excuses(one)]:
        yield from _report("fail", found, rule, probe)
        return
    drifts = [Mismatch(reply, "traffic_drift", drift) for reply, drift in from_side(probe)]
    if not drifts:
        is_older = side.role == "reference"
        verdict: Verdict = "warn" if is_older else rule.limits.gated("error")
        facts = {"count": len(probe.asked), "total": len(probe.asked), "against": side.label}
        yield finding(
            verdict, "traffic_not_in_reference" if is_older else "nothing_to_compare", **facts
        )
    drifts = [one for one in drifts if not rule.excuses(one)]
    over = [one for one in drifts if (one.drift or 0) > rule.limit(one.reply)]
    typical = statistics.median([one.drift or 0 for one in drifts] or [0])
    noise = _TIMES_NOISE * statistics.median(from_copies(probe) or [0])
    if 2 * len(over) > len(drifts) and typical > rule.limits.tolerance + noise:
        yield from _report("fail", over, rule, probe)
    else:
        far = [one for one in over if (one.drift or 0) > 2 * rule.limit(one.reply)]
        yield from _report("warn", far, rule, probe)


def _report(
    verdict: Verdict, found: list[Mismatch], rule: Rule, probe: ProbeReplies
) -> Iterator[Finding]:
    """One finding for each kind, about the first request that shows it."""
    for kind in dict.fromkeys(one.kind for one in found):
        alike = [one for one in found if one.kind == kind]
        given = rule.limits.gated(verdict) if kind == "traffic_drift" else verdict
        reported = finding(given, kind, **_facts(alike, rule, probe))
        if alike[0].facts:
            reported.aspect = kind
        yield reported


def _facts(found: list[Mismatch], rule: Rule, probe: ProbeReplies) -> dict[str, Any]:
    first = found[0]
    may_be_either_side = first.kind == "traffic_drift" or bool(first.facts)
    return {
        "scene": first.reply.scene,
        "index": first.reply.index,
        "case": first.reply.case,
        "against": probe.against,
        "either_side": bool(probe.against) and may_be_either_side,
        "count": len(found),
        "drift": first.drift,
        "limit": rule.limit(first.reply),
        "refusal": first.reply.refusal,
        **first.facts,
    }
