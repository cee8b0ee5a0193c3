"""Compares a request that has a copy with that copy, and both with another side's replies."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from graphgate.engine.replies import Token, is_measured
from graphgate.steps.probes import drift, measures
from graphgate.steps.probes.copies import LONG_ANSWER
from graphgate.steps.probes.drift import Drift, Limits
from graphgate.steps.probes.judge import known_gaps
from graphgate.steps.probes.judge.whole_reply import Fault, Mismatch, mismatch_of
from graphgate.steps.probes.records import TOO_LONG, ProbeReply
from graphgate.store.records import BaselineReply
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import KnownGap


@dataclass(frozen=True)
class Allowance:
    """How far such requests may differ from what they are compared with."""

    limits: Limits
    gaps: list[KnownGap]
    context: int = 0  # ours, and the other side's where that is known
    their_context: int | None = None

    @classmethod
    def of_itself(cls, variant: VariantFolder) -> Self:
        """Return the allowance for comparing a server with itself."""
        return cls(drift.limits(variant), known_gaps.applying(variant, None))

    def as_drift(self, reply: ProbeReply, nats: float) -> Drift:
        """Set a measured drift beside its limit."""
        return Drift(reply, nats, self.limits.of_generated(reply), lasting=nats)

    def is_gross(self, reply: ProbeReply, nats: float | None) -> bool:
        return nats is not None and self.as_drift(reply, nats).is_gross(self.limits)

    def is_in_a_gap(self, reply: ProbeReply) -> bool:
        """Say whether a known gap bears on it. Its size was set on fixed requests only."""
        return bool(known_gaps.touching(self.gaps, reply))

    def excuses(self, mismatch: Mismatch) -> bool:
        """Say whether a known gap explains it. That may cause drift, or size an image otherwise."""
        return mismatch.nats is not None and self.is_in_a_gap(mismatch.reply)

    def must_fit(self, tokens: float) -> bool:
        """Say whether we have room for a request of this many tokens, which the other side took."""
        return min(tokens, self.their_context or math.inf) <= self.context


def with_their_copies(replies: list[ProbeReply]) -> Iterator[tuple[ProbeReply, ProbeReply]]:
    """Pair each reply of one attempt at a scene with that of its copy."""
    by_key = {reply.key: reply for reply in replies}
    for reply in replies:
        copy = by_key.get(reply.echo_key)
        if copy and copy.history == reply.history:
            yield reply, copy


def drift_from_copy(reply: ProbeReply, copy: ProbeReply) -> float | None:
    """Measure a reply's drift from its copy. If it has no log-probabilities, go by its text."""
    if reply.steps:
        return _apart(copy.steps, reply)
    if not is_measured(copy.steps) or reply.error or reply.refusal:
        return None
    if reply.text == copy.text:
        return 0
    if reply.is_sampled:
        return None
    return measures.least_lead(copy.steps, reply.text, reply.completion_tokens) / 2


def mismatches_with_copies(replies: list[ProbeReply], allowance: Allowance) -> Iterator[Mismatch]:
    """Find the replies of one attempt at a scene that differ from their copies."""
    for reply, copy in with_their_copies(replies):
        nats = drift_from_copy(reply, copy)
        if reply.refusal and copy.completion_tokens:
            yield Mismatch(reply, Fault.REFUSAL)
        elif copy.refusal and reply.completion_tokens:
            yield Mismatch(copy, Fault.REFUSAL)
        elif allowance.is_gross(reply, nats):
            yield Mismatch(reply, Fault.DRIFT, nats=nats)
        else:
            as_side = measures.as_other_side(copy)
            mismatch = mismatch_of(reply, as_side, allowance.limits, is_copy=True)
            if mismatch:
                yield mismatch


@dataclass(frozen=True)
class BothSides:
    """All replies to one request: ours, with the copy's first, and the other side's."""

    ours: list[ProbeReply]
    theirs: dict[str, BaselineReply]  # by key

    @property
    def copy(self) -> ProbeReply:
        return self.ours[0]

    def least_drift(self) -> float | None:
        """Measure the least drift between the two sides, so that no one odd reply counts."""
        drifts = []
        for reply in self.ours:
            for other in self._theirs_like(reply):
                nats = _apart(other.steps, reply)
                if nats is not None:
                    drifts.append(nats)
        return min(drifts, default=None)

    def mismatch(self, allowance: Allowance) -> Mismatch | None:
        """Find how the request differs from the other side's, even when sent alone and cold."""
        if self._is_refused_by_us_alone():
            if self.copy.finish_reason == TOO_LONG and not allowance.must_fit(self._tokens()):
                return None
            return Mismatch(self.copy, Fault.REFUSAL)
        nats = self.least_drift()
        mismatch = None
        if self.copy.key in self.theirs:
            mismatch = mismatch_of(self.copy, self.theirs[self.copy.key], allowance.limits)
        if mismatch and mismatch.fault is Fault.PROMPT:
            # It has a drift so that a known gap, such as in how images are sized, can excuse it.
            return replace(mismatch, nats=nats or 0)
        if not mismatch and allowance.is_gross(self.copy, nats):
            return Mismatch(self.copy, Fault.DRIFT, nats=nats)
        return mismatch

    def _theirs_like(self, reply: ProbeReply) -> list[BaselineReply]:
        """Return their replies to the very same request, earlier turns included."""
        return [other for other in self.theirs.values() if other.history == reply.history]

    def _is_refused_by_us_alone(self) -> bool:
        theirs = self._theirs_like(self.copy)
        they_take_it = any(reply.prompt_tokens or reply.steps for reply in theirs)
        return they_take_it and all(reply.refusal for reply in self.ours)

    def _tokens(self) -> float:
        """Return the room that the request needs, or infinity if the other side does not say."""
        longest = max(other.prompt_tokens or 0 for other in self._theirs_like(self.copy))
        if not longest:
            return math.inf
        return longest + LONG_ANSWER


def beside_a_side(replies: list[ProbeReply], theirs: dict[str, BaselineReply]) -> list[BothSides]:
    """Gather both sides' replies to each request of one attempt at a scene."""
    by_copy: dict[str, list[ProbeReply]] = {}
    for reply, copy in with_their_copies(replies):
        by_copy.setdefault(copy.key, [copy]).append(reply)
    requests = []
    for ours in by_copy.values():
        their_replies = {}
        for reply in ours:
            if reply.key in theirs:
                their_replies[reply.key] = theirs[reply.key]
        requests.append(BothSides(ours, their_replies))
    return requests


def _apart(first: list[Token], reply: ProbeReply) -> float | None:
    """Return the drift, or half of a token's lead where greedy replies part, if that is larger.

    Half, as each of two tokens may have drifted that far towards the other.
    """
    second = reply.steps
    nats = measures.drift(first, second)
    if nats is None or reply.is_sampled:
        return nats
    lead = max(measures.lead_at_parting(first, second), measures.lead_at_parting(second, first))
    return max(nats, lead / 2)
