"""Compares what drift can't see on a twin: the tokens that a seed draws, and a penalty's size."""

from collections.abc import Iterator

from graphgate.engine.replies import Token
from graphgate.steps.probes import measures
from graphgate.steps.probes.judge import known_gaps, pairs
from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.traffic.draws import penalties, sampled
from graphgate.store.records import BaselineReply
from graphgate.store.result import Finding, finding

_ROUNDING = 0.0002  # in nats. With more drift, a seed may rightly draw another token
_BY_CHANCE = 1  # so many choices may part on a near tie, which a reply need not list


def of_itself(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Fail seeded requests that draw other tokens than their copies."""
    if not evidence.limits.is_twin:
        return
    parted = []
    count = 0
    for reply, copy in pairs.with_their_copies(evidence.asked):
        # With no limit, SGLang's draw depends on whether another request of the batch has one.
        if reply.is_seeded and sampled.limits_of(reply) and reply.steps:
            count += 1
            parted += [reply] * _partings(reply, measures.as_other_side(copy))
    if len(parted) > _BY_CHANCE:
        yield _other_samples(parted, evidence)
    elif count:
        yield finding("note", "seeds_held", count=count)
    elif any(reply.is_sampled for reply in evidence.asked):
        yield finding("note", "seeds_ignored")


def beside_a_side(replies: list[ProbeReply], evidence: ProbeEvidence) -> Iterator[Finding]:
    """Fail what a twin draws or penalises unlike the other side, when it is sent alone."""
    if not evidence.limits.is_twin:
        return
    copies = []
    for reply in replies:
        if reply.echo is None and reply.steps and evidence.they_answer(reply):
            copies.append(reply)
    yield from _other_penalty(copies, evidence)
    parted = []
    for copy in copies:
        theirs = evidence.theirs[copy.key]
        if copy.is_seeded and theirs.is_seeded:
            parted += [copy] * _partings(copy, theirs)
    if len(parted) > _BY_CHANCE:
        yield _other_samples(parted, evidence)


def _partings(reply: ProbeReply, other: BaselineReply) -> int:
    """Count the choices that draw another token than the other reply's, from the same chances."""
    their_steps = [other.steps, *(choice.steps for choice in other.further_choices or ())]
    count = 0
    for choice, steps in zip(reply.choices, their_steps, strict=False):
        nats = measures.drift(choice.steps, steps)
        if nats is not None and nats <= _ROUNDING and _part(choice.steps, steps):
            count += 1
    return count


def _part(first: list[Token], second: list[Token]) -> bool:
    return any(ours[0] != theirs[0] for ours, theirs in zip(first, second, strict=False))


def _other_samples(parted: list[ProbeReply], evidence: ProbeEvidence) -> Finding:
    facts = {"case": parted[0].case, "count": len(parted), "against": evidence.against}
    return _placed(finding("fail", "other_samples", **facts), parted, evidence)


def _other_penalty(copies: list[ProbeReply], evidence: ProbeEvidence) -> Iterator[Finding]:
    """Compare the last step of a repeated token, where it no longer matters how often it came."""
    for copy in copies:
        if copy.bare is None or "frequency_penalty" in copy.fields:
            continue
        their_steps = evidence.theirs[copy.key].steps
        if len(their_steps) != len(copy.steps) or known_gaps.touching(evidence.variant.gaps, copy):
            continue
        loss = penalties.lead_lost(copy.steps[-1], their_steps[-1])
        if loss and abs(loss) > penalties.SLACK + evidence.limits.of(copy):
            facts = {"case": copy.case, "nats": abs(loss), "against": evidence.against}
            failure = finding("fail", "other_penalty", **facts)
            failure.sizes = (loss,)
            yield _placed(failure, [copy], evidence)
            return


def _placed(failure: Finding, replies: list[ProbeReply], evidence: ProbeEvidence) -> Finding:
    """Give a fail its request and its side, by which another build's is known as the same."""
    failure.side = evidence.side
    failure.aspect = failure.kind
    failure.request = replies[0].as_request()
    failure.symptom = (len(replies),)
    failure.may_be_either_side = evidence.side is not None
    return failure
