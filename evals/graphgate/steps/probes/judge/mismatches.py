"""Turns the replies that differ from another answer to the same request into findings."""

from collections.abc import Iterable, Iterator
from typing import Any

from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.judge.whole_reply import Fault, Mismatch
from graphgate.store.result import Finding, finding


def reported(mismatches: Iterable[Mismatch], evidence: ProbeEvidence) -> Iterator[Finding]:
    """Fail once for each kind of fault, on the first request that has it.

    Drift is not among them: the rule in drift.py says what comes of that.
    """
    by_fault: dict[Fault, list[Mismatch]] = {}
    for mismatch in mismatches:
        if mismatch.fault is not Fault.DRIFT:
            by_fault.setdefault(mismatch.fault, []).append(mismatch)
    for alike in by_fault.values():
        first = alike[0]
        failure = _in_words(first, len(alike), evidence)
        failure.side = evidence.side
        failure.request = first.reply.as_request()
        failure.sizes = (first.nats or 0,)
        failure.symptom = (len(alike), first.ours, first.theirs, first.reply.refusal)
        if first.fault is not Fault.REFUSAL:
            failure.aspect = failure.kind
            failure.may_be_either_side = evidence.side is not None
        yield failure


def facts_of(first: Mismatch, count: int, evidence: ProbeEvidence) -> dict[str, Any]:
    """Return what a sentence may tell of so many mismatches of one kind, and of the first."""
    reply = first.reply
    return {
        "scene": reply.scene,
        "index": reply.index,
        "case": reply.case,
        "against": evidence.against,
        "either_side": evidence.side is not None and first.fault is not Fault.REFUSAL,
        "count": count,
        "drift": first.nats,
        "limit": evidence.limits.of_generated(reply),
        "refusal": reply.refusal,
    }


def _in_words(first: Mismatch, count: int, evidence: ProbeEvidence) -> Finding:
    facts = facts_of(first, count, evidence)
    if first.fault is Fault.REFUSAL:
        return finding("fail", "traffic_refused", **facts)
    if first.fault is Fault.CHOICE:
        return finding("fail", "not_greedy", **facts, behind=first.nats)
    quoted = facts | {"ours": first.ours, "theirs": first.theirs}
    if first.fault is Fault.PROMPT:
        return finding("fail", "other_prompt", **quoted)
    if first.fault is Fault.PROMPT_TOKENS:
        return finding("fail", "other_prompt_tokens", **facts)
    if first.fault is Fault.THOUGHTS:
        return finding("fail", "other_thoughts", **quoted)
    if first.fault is Fault.TOOL_CALLS:
        return finding("fail", "other_tool_calls", **quoted)
    if first.fault is Fault.FURTHER_CHOICES:
        return finding("fail", "other_choices", **quoted)
    if first.fault is Fault.ENDING:
        return finding("fail", "other_ending", **quoted)
    if first.fault is Fault.TEXT_OF_COPY:
        return finding("fail", "traffic_other_text", **quoted)
    return finding("fail", "other_text", **quoted)
