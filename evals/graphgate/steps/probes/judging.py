"""Judges all of a variant's probes: each by its own judge, and then what they show together."""

from collections.abc import Iterator

from graphgate.steps.probes import whole_variant
from graphgate.steps.probes.explain import repeating
from graphgate.steps.probes.judge import every_probe, known_gaps
from graphgate.steps.probes.judge.base import Judge
from graphgate.steps.probes.judge.evidence import ProbeEvidence, VariantEvidence
from graphgate.steps.probes.table import PROBES
from graphgate.steps.step import HELD, UNFINISHED, WHOLE_VARIANT, Judgement
from graphgate.store.result import Finding, finding, gravest


def judge_probes(variant: VariantEvidence) -> dict[str, Judgement]:
    """Judge each probe by its name, and the variant as a whole under WHOLE_VARIANT."""
    judges: dict[str, Judge] = {}
    judged: dict[str, Judgement] = {}
    for name in variant.settings.probes:
        why_left_out = variant.state.probes_left_out.get(name)
        if why_left_out:
            judged[name] = Judgement([finding("skip", "left_out", why=why_left_out)])
        elif name in variant.state.probes_cut_off:
            judged[name] = Judgement([finding("skip", "cut_off")])
        elif name not in PROBES:
            judged[name] = Judgement([finding("error", "unknown_probe", probe=name)])
        else:
            judges[name] = PROBES[name].judge(ProbeEvidence(variant, name))
            judged[name] = _judge_one(judges[name])
    _name_a_general_fault_first(judges, judged)
    whole = Judgement()
    if variant.other:
        whole.figures["probes_against"] = variant.against
        if variant.is_done:
            whole.findings += whole_variant.lack_of_comparison(variant)
            if variant.drafts:
                whole.findings.append(variant.drafts.reach())
            whole.findings += _account_for_gaps(variant, judges, judged)
    elif variant.is_done:
        whole = whole_variant.lack_of_evidence(variant)
    judged[WHOLE_VARIANT] = whole
    return judged


def _judge_one(judge: Judge) -> Judgement:
    evidence = judge.evidence
    depending = [*every_probe.depending_on_a_side(evidence), *judge.depending_on_a_side()]
    if evidence.variant.drafts:  # last, as another answer is worse than other drafts
        depending += evidence.variant.drafts.differences_among(evidence.replies)
    if not depending:
        depending = [HELD]
    if evidence.side:
        judgement = Judgement(depending)
    else:
        judgement = Judgement([*judge.in_any_case(), *every_probe.in_any_case(evidence)])
        # Only the baseline's misses are the model's own. Any other's need a side to tell.
        if evidence.variant.is_the_measure:
            judgement.findings += depending
        else:
            judgement.if_uncompared = depending
    if not (evidence.replies and evidence.variant.is_done):  # then only a fail is sure
        judgement.findings = [*_fails_among(judgement.findings), UNFINISHED]
        judgement.if_uncompared = _fails_among(judgement.if_uncompared)
    if evidence.replies:
        judgement.figures = judge.figures() | {"requests": [], "script": None}
    _add_how_to_repeat(judgement, evidence.variant)
    return judgement


def _fails_among(findings: list[Finding]) -> list[Finding]:
    return [candidate for candidate in findings if candidate.verdict == "fail"]


def _add_how_to_repeat(judgement: Judgement, variant: VariantEvidence) -> None:
    """Add the files that repeat the gravest finding, and a note if its requests were shrunk."""
    findings = judgement.findings + judgement.if_uncompared
    verdict = gravest(findings)
    lead = next(candidate for candidate in findings if candidate.verdict == verdict)
    if not lead.request:
        return
    repeat = repeating.how_to_repeat(variant, lead.request, is_beside_a_side=bool(lead.side))
    judgement.figures |= {"requests": repeat.requests, "script": repeat.script}
    if not repeat.shrunk_to:
        return
    note = finding("note", "traffic_shrunk", requests=repeat.shrunk_to)
    if lead in judgement.findings:
        judgement.findings.append(note)
    else:
        judgement.if_uncompared.append(note)


def _name_a_general_fault_first(judges: dict[str, Judge], judged: dict[str, Judgement]) -> None:
    """Start the first fail with the slight drift of a general probe, if that has any.

    A slight fault in all images may fail only a harder probe, and seem to be of its kind.
    """
    failed = [judgement for judgement in judged.values() if judgement.verdict == "fail"]
    if not (failed and failed[0].figures.get("on_images")):
        return
    for name, judge in judges.items():
        if not PROBES[name].is_general or judged[name].verdict != "warn":
            continue
        for case in judge.drifting_cases:
            if case.is_unexplained:
                general = case.typed(finding("fail", "drift_in_general", **case.facts()))
                failed[0].findings.insert(0, general)
                return


def _account_for_gaps(
    variant: VariantEvidence, judges: dict[str, Judge], judged: dict[str, Judgement]
) -> Iterator[Finding]:
    """Say what became of the known gaps, over all probes. Where a probe fails, that says enough."""
    if not variant.gaps:
        return
    cases = []
    touched = []  # the gaps that could show
    has_shown = False
    for name, judge in judges.items():
        judgement = judged[name]
        if not judgement.figures.get("drift"):
            continue
        if judgement.verdict in ("fail", "error"):
            return
        cases += judge.drifting_cases
        has_shown |= any(reported.is_known_gap for reported in judgement.findings)
        for reply in judge.evidence.asked:
            if reply.key in variant.theirs:
                touched += known_gaps.touching(variant.gaps, reply)
    within = [case for case in cases if case.is_within_a_gap]
    if within:
        touched = []
        for case in within:
            for measured in case.drifts:
                touched += known_gaps.touching(variant.gaps, measured.reply)
    gaps = [gap for gap in variant.gaps if gap in touched]
    facts = {"reasons": [gap.reason for gap in gaps], "against": variant.against}
    if within:
        largest = max(case.largest for case in within)
        sized = facts | {"largest": largest, "nats": known_gaps.total(gaps)}
        yield Finding(verdict="warn", kind="known_gap", facts=sized, side=variant.side)
    elif gaps and not has_shown and not any(case.is_unexplained for case in cases):
        yield Finding(verdict="warn", kind="gap_gone", facts=facts, side=variant.side)
