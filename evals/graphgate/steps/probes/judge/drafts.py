"""Compares how many drafts two servers of a twin accept, request by request.

The target verifies every draft, so a fault in the draft model changes no answer. But in float32,
two healthy servers that speculate alike accept the very same drafts.

One wrong row in the draft's cache seldom changes a draft, so hits in the prefix cache are compared
too. EAGLE makes each row from the token after it, and so must stop a hit one token short.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from graphgate.steps.probes import drift, measures
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.judge.speculation import Speculation
from graphgate.steps.probes.records import STEP, ProbeReply
from graphgate.store.records import BaselineReply
from graphgate.store.result import Finding, Verdict, finding
from graphgate.store.sides import Side
from graphgate.store.variant_folder import VariantFolder

_ASPECT = "drafts"
_ROUNDING = drift.TWIN_TOLERANCE / 4  # with more drift, the draft model was given other states


@dataclass(frozen=True)
class _Pair:
    """Both sides' counts of verify passes for one request, by the drafts that each accepted."""

    reply: ProbeReply
    ours: list[int]
    theirs: list[int]
    their_cached_tokens: int


@dataclass(frozen=True)
class Drafts:
    """The accepted drafts of a variant and of one other side, over all probes."""

    other: Side
    limits: Limits
    pairs: list[_Pair]
    obstacle: Finding | None = None  # why there are none

    @classmethod
    def beside(
        cls,
        variant: VariantFolder,
        other: Side,
        replies: list[ProbeReply],
        theirs: dict[str, BaselineReply],
    ) -> Self | None:
        """Pair the two sides' replies. Return None unless they are twins that speculate alike."""
        limits = drift.limits(variant, other)
        our_way = Speculation.of_variant(variant)
        their_way = other.read(Speculation, STEP)
        if not (limits.is_twin and our_way and their_way) or our_way.settings != their_way.settings:
            return None
        unsteady_by = our_way.unsteady_by + their_way.unsteady_by
        if unsteady_by:
            why = finding("note", "drafts_unsteady", against=other.label, setting=unsteady_by[0])
            return cls(other, limits, [], why)
        pairs = []
        has_decoded = False
        for reply in replies:
            their_reply = theirs.get(reply.key)
            if reply.attempt or not their_reply or limits.is_inexact(reply.prompt_tokens):
                continue
            has_decoded |= reply.completion_tokens > 1
            if not _is_computed_alike(reply, their_reply):
                continue
            if reply.accepted_drafts and their_reply.accepted_drafts:
                cached = their_way.cached_tokens.get(reply.key, 0)
                pairs.append(
                    _Pair(reply, reply.accepted_drafts, their_reply.accepted_drafts, cached)
                )
        if has_decoded and not pairs:
            lack = finding(limits.gated("error"), "drafts_not_reported", against=other.label)
            lack.side = other.role
            return cls(other, limits, [], lack)
        return cls(other, limits, pairs)

    def reach(self) -> Finding:
        """Say on how many requests the drafts were compared, or why on none."""
        if self.obstacle:
            return self.obstacle
        return finding(
            "note",
            "drafts_compared",
            against=self.other.label,
            count=len(self.pairs),
            accepted=sum(_accepted(pair.ours) for pair in self.pairs),
        )

    def differences_among(self, replies: list[ProbeReply]) -> Iterator[Finding]:
        """Report how one probe's replies differ from the other side's."""
        yield from self._other_drafts(replies)
        yield from self._longer_hits(replies)

    def _longer_hits(self, replies: list[ProbeReply]) -> Iterator[Finding]:
        """Report the first of one probe's replies that took one more token from the cache.

        Among requests that run at once, timing may do that, so one prompt only warns.
        """
        longer = []
        for pair in self.pairs:
            if (
                pair.their_cached_tokens
                and pair.reply.cached_tokens == pair.their_cached_tokens + 1
            ):
                longer.append(pair.reply)
        keys = {reply.key for reply in replies}
        of_probe = [reply for reply in longer if reply.key in keys]
        if not of_probe:
            return
        first = of_probe[0]
        verdict: Verdict = "warn"
        if len({_prompt_of(reply) for reply in longer}) > 1:
            verdict = self.limits.gated("fail")
        yield Finding(
            verdict=verdict,
            kind="longer_hits",
            facts={"against": self.other.label, "case": first.case, "count": len(longer)},
            side=self.other.role,
            aspect=_ASPECT,
            request=first.as_request(),
            symptom=(len(of_probe), first.cached_tokens),
            may_be_either_side=True,
        )

    def _other_drafts(self, replies: list[ProbeReply]) -> Iterator[Finding]:
        """Report the first of one probe's replies that accepted other drafts, if any did.

        Rounding may tip a near tie in the draft model, so one prompt of all probes' only warns.
        """
        differing = [pair for pair in self.pairs if pair.ours != pair.theirs]
        keys = {reply.key for reply in replies}
        of_probe = [pair for pair in differing if pair.reply.key in keys]
        if not of_probe:
            return
        first = of_probe[0]
        verdict: Verdict = "warn"
        if len({_prompt_of(pair.reply) for pair in differing}) > 1:
            verdict = self.limits.gated("fail")
        facts = {
            "against": self.other.label,
            "case": first.reply.case,
            "count": len(differing),
            "total": len(self.pairs),
            "ours": sum(_accepted(pair.ours) for pair in differing),
            "theirs": sum(_accepted(pair.theirs) for pair in differing),
            "is_one_prompt": verdict == "warn" and self.limits.gates,
        }
        yield Finding(
            verdict=verdict,
            kind="other_drafts",
            facts=facts,
            side=self.other.role,
            aspect=_ASPECT,
            request=first.reply.as_request(),
            symptom=(len(of_probe), tuple(first.ours), tuple(first.theirs)),
            may_be_either_side=True,
        )


def _is_computed_alike(ours: ProbeReply, theirs: BaselineReply) -> bool:
    """Say whether both targets chose the same tokens for one request, from the same states."""
    if ours.history != theirs.history:
        return False
    if [token for token, _ in ours.steps] != [token for token, _ in theirs.steps]:
        return False
    nats = measures.drift(ours.steps, theirs.steps)
    return nats is not None and nats <= _ROUNDING


def _accepted(passes: list[int]) -> int:
    """Count the accepted drafts of so many verify passes with none, with one, and so on."""
    return sum(drafts * count for drafts, count in enumerate(passes))


def _prompt_of(reply: ProbeReply) -> tuple[object, ...]:
    """Return what is the same wherever one prompt is asked, as many probes share theirs."""
    first_token, _ = reply.steps[0]
    return reply.prompt_tokens, first_token, *reply.shown, *reply.expected
