"""Where a reply of `traffic` lies far from its copy's, or from another side's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from graphgate.engine.replies import Token, is_measured
from graphgate.steps.probes import measures, whole_reply
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import TOO_LONG, ProbeReply
from graphgate.steps.probes.traffic.generate import LONG
from graphgate.store.records import BaselineReply
from graphgate.suite.schema import KnownGap


@dataclass(frozen=True)
class Mismatch:
    reply: ProbeReply
    kind: str  # of the finding
    drift: float | None = None
    facts: dict[str, Any] = field(default_factory=dict)  # those of a difference of the whole reply


@dataclass(frozen=True)
class Rule:
    limits: Limits
    gaps: list[KnownGap]  # these were sized on fixed requests, so they bound no generated one
    context: int = 0  # ours, and the other side's where that is known
    their_context: int | None = None

    def limit(self, reply: ProbeReply) -> float:
        """Any request of `traffic` may have hit the cache."""
        return self.limits.of(reply.model_copy(update={"must_be_cached": 1}))

    def is_gross(self, reply: ProbeReply, drift: float | None) -> bool:
        return (drift or 0) > self.limit(reply) + self.limits.gross

    def must_fit(self, tokens: int | None) -> bool:
        """Whether we have room for a request that the other side took, of this many tokens."""
        return min(tokens or math.inf, self.their_context or math.inf) <= self.context

    def excuses(self, mismatch: Mismatch) -> bool:
        on_it = any(gap.prompts == "all" or mismatch.reply.shown for gap in self.gaps)
        return on_it and mismatch.drift is not None


def pairs(replies: list[ProbeReply]) -> Iterator[tuple[ProbeReply, ProbeReply]]:
    """Of one attempt at a scene: each reply, with that of its copy."""
    by_index = {reply.index: reply for reply in replies}
    for reply in replies:
        if reply.echo in by_index and reply.history == by_index[reply.echo].history:
            yield reply, by_index[reply.echo]


def _apart(first: list[Token], second: list[Token]) -> float | None:
    """Of a lead, half counts: each of two tokens may have drifted that far towards the other."""
    if (drift := measures.drift(first, second)) is None:
        return None
    lead = max(measures.lead_at_parting(first, second), measures.lead_at_parting(second, first))
    return max(drift, lead / 2)


def drift_from_copy(reply: ProbeReply, copy: ProbeReply) -> float | None:
    if reply.steps:
        return _apart(copy.steps, reply.steps)
    if not is_measured(copy.steps) or reply.error or reply.refusal:
        return None
    if reply.text == copy.text:
        return 0
    return measures.least_lead(copy.steps, reply.text, reply.completion_tokens) / 2


def from_copies(replies: list[ProbeReply], rule: Rule) -> Iterator[Mismatch]:
    for reply, copy in pairs(replies):
        drift = drift_from_copy(reply, copy)
        unlike = whole_reply.difference(reply, measures.as_other_side(copy), rule.limits)
        if reply.refusal and copy.completion_tokens:
            yield Mismatch(reply, "traffic_refused")
        elif copy.refusal and reply.completion_tokens:
            yield Mismatch(copy, "traffic_refused")
        elif rule.is_gross(reply, drift):
            yield Mismatch(reply, "traffic_drift", drift)
        elif unlike:
            kind = "traffic_other_text" if unlike.kind == whole_reply.OTHER_TEXT else unlike.kind
            yield Mismatch(reply, kind, facts=unlike.facts)


def drift_from_side(ours: list[ProbeReply], theirs: list[BaselineReply]) -> float | None:
    """The least between any two replies to one request, so that no one odd reply counts."""
    drifts = []
    for reply in ours:
        alike = [other for other in theirs if other.history == reply.history]
        drifts += [_apart(other.steps, reply.steps) for other in alike]
    return min((drift for drift in drifts if drift is not None), default=None)


def beside_a_side(
    replies: list[ProbeReply], theirs: dict[str, BaselineReply]
) -> Iterator[tuple[list[ProbeReply], list[BaselineReply]]]:
    """For each request of a scene: our replies to it, the copy's first, and the other side's."""
    groups: dict[int, list[ProbeReply]] = {}
    for reply, copy in pairs(replies):
        groups.setdefault(copy.index, [copy]).append(reply)
    for ours in groups.values():
        yield ours, [theirs[reply.key] for reply in ours if reply.key in theirs]


def from_a_side(
    replies: list[ProbeReply], theirs: dict[str, BaselineReply], rule: Rule
) -> Iterator[Mismatch]:
    """Find the requests that differ from the other side's, even when sent alone and cold."""
    for ours, others in beside_a_side(replies, theirs):
        copy, drift = ours[0], drift_from_side(ours, others)
        alike = [other for other in others if other.history == copy.history]
        counts = {other.prompt_tokens for other in alike if other.prompt_tokens}
        unlike = None
        if copy.key in theirs:
            unlike = whole_reply.difference(copy, theirs[copy.key], rule.limits)
        if all(reply.refusal for reply in ours) and (counts or any(o.steps for o in alike)):
            needed = max(counts) + LONG if counts else None
            if copy.finish_reason != TOO_LONG or rule.must_fit(needed):
                yield Mismatch(copy, "traffic_refused")
        elif unlike and unlike.kind == whole_reply.OTHER_PROMPT:
            # It has a drift so that a known gap, such as in how images are sized, can excuse it.
            yield Mismatch(copy, unlike.kind, drift or 0, unlike.facts)
        elif unlike:
            yield Mismatch(copy, unlike.kind, facts=unlike.facts)
        elif rule.is_gross(copy, drift):
            yield Mismatch(copy, "traffic_drift", drift)
