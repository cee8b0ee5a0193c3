"""Compares what drift leaves out of two replies: how they end, their text and their token counts.

Rounding can make a healthy server choose another token, and nothing after that can be compared.
But while two replies have the same tokens, no rounding explains any other difference between them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from graphgate.engine.replies import Token, is_measured
from graphgate.steps.probes import measures, sampling
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.probe_replies import ProbeReplies
from graphgate.steps.probes.records import TRAFFIC, ProbeReply
from graphgate.store.records import BaselineReply
from graphgate.store.result import Finding, finding

OTHER_PROMPT, OTHER_TEXT = "other_prompt", "other_text"
_PART_OF_A_CHARACTER = "\ufffd"
_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Difference:
    kind: str  # of the finding
    facts: dict[str, Any]


def findings(probe: ProbeReplies, limits: Limits) -> Iterator[Finding]:
    """Fail once for each kind of difference from the other side, on the first request with it."""
    by_kind: dict[str, list[tuple[ProbeReply, Difference]]] = {}
    for reply in [*probe.asked, *probe.controls]:
        theirs = probe.theirs.get(reply.key)
        if not theirs:
            continue
        unlike = difference(reply, theirs, limits) or _unlikely_choice(reply, theirs, limits)
        if unlike:
            by_kind.setdefault(unlike.kind, []).append((reply, unlike))
    for kind, requests in by_kind.items():
        reply, unlike = requests[0]
        about = {"case": reply.case, "scene": reply.scene, "index": reply.index}
        failure = finding("fail", kind, against=probe.against, **about, **unlike.facts)
        failure.facts |= {"count": len(requests), "either_side": True}
        failure.aspect = kind
        yield failure


def difference(ours: ProbeReply, theirs: BaselineReply, limits: Limits) -> Difference | None:
    """Return the first way in which two answers to one request differ, other than by drift.

    What the other side did not record is not compared. An oracle, for one, gives no text.
    """
    if ours.history != theirs.history or not ours.prompt_tokens:
        return None
    if theirs.prompt_tokens and ours.prompt_tokens != theirs.prompt_tokens:
        facts = {"ours": ours.prompt_tokens, "theirs": theirs.prompt_tokens}
        return Difference(OTHER_PROMPT, facts)
    if not (theirs.finish_reason and _have_the_same_tokens(ours, theirs, limits)):
        return None
    if ours.cap and theirs.cap and ours.cap != theirs.cap:  # one server was given room to think
        return None
    our_ending = ours.finish_reason, ours.completion_tokens or len(ours.steps)
    their_ending = theirs.finish_reason, theirs.completion_tokens or len(theirs.steps)
    if our_ending != their_ending:
        return Difference("other_ending", {"ours": our_ending, "theirs": their_ending})
    return _other_text(ours, theirs.text) if theirs.text is not None else None


def _have_the_same_tokens(ours: ProbeReply, theirs: BaselineReply, limits: Limits) -> bool:
    """Say whether the two chose the same token at every place that both of them reached."""
    if not (ours.steps and theirs.steps):
        matched = measures.first_difference(theirs.steps, ours.text)[0]
        return ours.text == theirs.text or 0 < matched == len(theirs.steps)
    for (our_token, _), (their_token, _) in zip(ours.steps, theirs.steps, strict=False):
        if our_token != their_token:
            return False
    if _ends_on_an_unlisted_token(ours) and len(theirs.steps) > len(ours.steps):
        return measures.lead_at_parting(theirs.steps, ours.steps) > 2 * limits.of(ours)
    if _ends_on_an_unlisted_token(theirs) and len(ours.steps) > len(theirs.steps):
        return measures.lead_at_parting(ours.steps, theirs.steps) > 2 * limits.of(ours)
    return True


def _ends_on_an_unlisted_token(reply: ProbeReply | BaselineReply) -> bool:
    """Say whether the token that stopped it is missing from its steps, and so may be a near tie.

    SGLang lists that token, and leaves it out of the text. Some other servers list only the text.
    """
    if reply.finish_reason != "stop" or reply.text is None:
        return False
    last_token = reply.steps[-1][0].strip()
    return _PART_OF_A_CHARACTER in last_token or reply.text.rstrip().endswith(last_token)


def _unlikely_choice(ours: ProbeReply, theirs: BaselineReply, limits: Limits) -> Difference | None:
    """Find a greedy reply that passed over its likeliest token, which leaves no trace in drift."""
    if ours.probe == sampling.NAME or not (is_measured(ours.steps) and is_measured(theirs.steps)):
        return None
    behind = _furthest_behind(ours.steps)
    was_told_our_tokens = theirs.text is None and theirs.prompt_tokens is not None  # an oracle
    they_are_greedy = was_told_our_tokens or _furthest_behind(theirs.steps) <= limits.tolerance
    if behind > limits.tolerance and they_are_greedy:
        return Difference("not_greedy", {"behind": behind})
    return None


def _furthest_behind(steps: list[Token]) -> float:
    """Return the most by which a chosen token was less likely than the likeliest, in nats."""
    return max(max(top.values()) - top[token] for token, top in steps)


def _other_text(ours: ProbeReply, their_text: str) -> Difference | None:
    """Quote both texts from a little before their first difference, if they have one."""
    our_text = ours.text
    may_be_streamed = ours.probe == TRAFFIC and ours.echo is not None
    if may_be_streamed:  # a stream holds back an incomplete character, and all that might join it
        our_text = our_text.partition(_PART_OF_A_CHARACTER)[0]
        their_text = their_text.partition(_PART_OF_A_CHARACTER)[0]
    if our_text == their_text:
        return None
    shared = 0
    while our_text[shared : shared + 1] == their_text[shared : shared + 1]:
        shared += 1
    start = max(0, shared - _SHOWN_CHARACTERS // 3)
    shown = slice(start, start + _SHOWN_CHARACTERS)
    return Difference(
        OTHER_TEXT, {"ours": repr(our_text[shown]), "theirs": repr(their_text[shown])}
    )
