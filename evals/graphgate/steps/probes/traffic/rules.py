"""Holds each generated reply to what its own request asked for, which needs no other side."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from graphgate.steps.probes import drift, records
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.judge.evidence import ProbeEvidence
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.traffic import mixed
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.steps.probes.traffic.draws import DRAWS
from graphgate.store.reference import Reference
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder


def breaches(replies: list[ProbeReply], limits: Limits) -> Iterator[Finding]:
    """Yield a fail for each reply and each draw whose rule it breaks."""
    for _draw, breach in _breaches_by_draw(replies, limits):
        yield breach


def _breaches_by_draw(replies: list[ProbeReply], limits: Limits) -> Iterator[tuple[Draw, Finding]]:
    answered = {(reply.key, reply.attempt): reply for reply in _answered(replies)}
    for reply in answered.values():
        bare = answered.get((reply.bare_key, reply.attempt))
        for draw in DRAWS:
            breach = draw.rule(reply, limits)
            if bare and not breach:
                breach = draw.effect(reply, bare, limits)
            if breach:
                breach.request = reply.as_request()
                breach.symptom = (reply.case, reply.completion_tokens, reply.text)
                yield draw, breach


def first_breaches(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Report the first breach of each kind. Another build's is the same if the replies are."""
    by_kind: dict[str, list[Finding]] = {}
    in_order = sorted(evidence.replies, key=lambda reply: (reply.attempt, reply.scene, reply.index))
    for breach in breaches(in_order, evidence.variant.own_limits):
        by_kind.setdefault(breach.kind, []).append(breach)
    for alike in by_kind.values():
        first = alike[0]
        first.symptom = tuple(sorted({breach.symptom for breach in alike}))
        first.aspect = first.kind
        yield first


@dataclass(frozen=True)
class _Disobeyed:
    """The fields of a request whose rules a server breaks."""

    fields: frozenset[str]

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self:
        replies = [reply for reply in records.current_replies(variant) if reply.probe == name]
        broken = _breaches_by_draw(replies, drift.limits(variant))
        return cls(frozenset(draw.field for draw, _breach in broken))

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> None:
        """Return nothing, as a reference keeps too little of a reply."""


def mended_fields(evidence: ProbeEvidence) -> frozenset[str]:
    """Return the fields that the other build disobeys, and that ours obeys."""
    variant = evidence.variant
    if not (variant.other and variant.side == "build" and evidence.replies):
        return frozenset()
    probe = evidence.replies[0].probe
    theirs = variant.other.read(_Disobeyed, probe)
    if not (theirs and theirs.fields):
        return frozenset()
    return theirs.fields - _Disobeyed.of_variant(variant.folder, probe).fields - {""}


def unseen_draws(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Tell of the draws that showed no effect, so that a server could ignore them and pass."""
    sizes = evidence.variant.state.sizes
    has_draws = any(reply.fields for reply in evidence.replies)  # an older run has none
    if not (sizes and has_draws and mixed.has_every_draw(sizes)):
        return
    answered = _answered(evidence.asked)
    lacking = {reply.lacking_field for reply in evidence.asked}
    names = []
    for draw in DRAWS:
        was_sent = draw.applies(sizes) and draw.field not in lacking
        if was_sent and not any(map(draw.is_seen, answered)):
            names.append(draw.name)
    if names and evidence.limits.is_twin:
        yield finding("warn", "draws_unseen", names=names)
    elif names:  # a real model may well be too sure of its tokens
        yield finding("note", "draws_unseen_on_a_model", names=names)


def unsent(evidence: ProbeEvidence) -> Iterator[Finding]:
    """Say which requests were not sent, as this server is known not to obey them."""
    left_out = [reply for reply in evidence.asked if reply.lacking_field and reply.echo is not None]
    if left_out:
        names = sorted({reply.lacking_field or "" for reply in left_out})
        yield finding("note", "settings_unsent", count=len(left_out), names=names)


def _answered(replies: list[ProbeReply]) -> list[ProbeReply]:
    return [reply for reply in replies if reply.prompt_tokens]
