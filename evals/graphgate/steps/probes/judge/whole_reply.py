"""Compares what drift leaves out of two replies: how they end, their text and their token counts.

Rounding can make a healthy server choose another token, and nothing after that can be compared.
But while two replies have the same tokens, no rounding explains any other difference between them.
"""

import json
from dataclasses import dataclass
from enum import Enum, auto

from graphgate.engine.replies import Choice, Token, is_measured
from graphgate.steps.probes import measures
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.measures import PART_OF_A_CHARACTER
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.records import BaselineReply

_SHOWN_CHARACTERS = 60


class Fault(Enum):
    """The ways in which two answers to one request can differ."""

    REFUSAL = auto()  # only one of the two was answered
    PROMPT = auto()  # the count of the prompt's tokens
    PROMPT_TOKENS = auto()  # as many, but other ones
    ENDING = auto()  # the finish reason, or the count of the reply's tokens
    TEXT = auto()
    TEXT_OF_COPY = auto()  # the same, between two replies of one server
    THOUGHTS = auto()  # what a reasoning parser took out of the text
    TOOL_CALLS = auto()
    FURTHER_CHOICES = auto()  # their count, or the text or ending of one
    CHOICE = auto()  # a greedy reply passed over its likeliest token
    DRIFT = auto()  # so gross that one request is enough


@dataclass(frozen=True)
class Mismatch:
    """A reply that differs from another answer to the same request."""

    reply: ProbeReply
    fault: Fault
    ours: object = None  # what each of the two has, where a report can quote that
    theirs: object = None
    nats: float | None = None  # how far apart they are, where that can be measured


def mismatch_of(
    ours: ProbeReply, theirs: BaselineReply, limits: Limits, *, is_copy: bool = False
) -> Mismatch | None:
    """Return the first way in which two answers to one request differ, other than by drift.

    What the other side did not record is not compared. An oracle, for one, gives no text.
    `is_copy` says that both are this server's, and so that ours may have been streamed.
    """
    if ours.history != theirs.history or not ours.prompt_tokens:
        return None
    if theirs.prompt_tokens and ours.prompt_tokens != theirs.prompt_tokens:
        return Mismatch(ours, Fault.PROMPT, ours.prompt_tokens, theirs.prompt_tokens)
    # A real model's template may print the date, and its other side may be of another day.
    has_marks = limits.is_twin and ours.prompt_mark and theirs.prompt_mark and theirs.prompt_tokens
    if has_marks and ours.prompt_mark != theirs.prompt_mark:
        return Mismatch(ours, Fault.PROMPT_TOKENS, ours.prompt_mark, theirs.prompt_mark)
    if not (theirs.finish_reason and _have_the_same_tokens(ours, theirs, limits)):
        return None
    if ours.cap and theirs.cap and ours.cap != theirs.cap:  # one server was given room to think
        return None
    if theirs.further_choices is not None:
        our_choices = _endings_and_texts(ours.further_choices)
        their_choices = _endings_and_texts(theirs.further_choices)
        if our_choices != their_choices:
            return _other_choices(ours, theirs.further_choices)
    elif ours.further_choices:  # an oracle's count of tokens is that of the first alone
        return None
    if theirs.tool_calls is not None and ours.tool_calls != theirs.tool_calls:
        our_calls = json.dumps(ours.tool_calls)
        return _other_text(ours, Fault.TOOL_CALLS, our_calls, json.dumps(theirs.tool_calls))
    if _ending(ours) != _ending(theirs):
        return Mismatch(ours, Fault.ENDING, _ending(ours), _ending(theirs))
    if theirs.text is None:
        return None
    if theirs.reasoning is not None and ours.reasoning not in (None, theirs.reasoning):
        return _other_text(ours, Fault.THOUGHTS, ours.reasoning or "", theirs.reasoning)
    if not is_copy:
        return _other_text(ours, Fault.TEXT, ours.text, theirs.text)
    # A stream holds back an incomplete character, and all that might join it.
    our_text = ours.text.partition(PART_OF_A_CHARACTER)[0]
    their_text = theirs.text.partition(PART_OF_A_CHARACTER)[0]
    return _other_text(ours, Fault.TEXT_OF_COPY, our_text, their_text)


def unlikely_choice(ours: ProbeReply, theirs: BaselineReply, limits: Limits) -> Mismatch | None:
    """Find a greedy reply that passed over its likeliest token, which leaves no trace in drift."""
    if not (is_measured(ours.steps) and is_measured(theirs.steps)):
        return None
    behind = _furthest_behind(ours.steps)
    was_told_our_tokens = theirs.text is None and theirs.prompt_tokens is not None  # an oracle
    they_are_greedy = was_told_our_tokens or _furthest_behind(theirs.steps) <= limits.tolerance
    if behind > limits.tolerance and they_are_greedy:
        return Mismatch(ours, Fault.CHOICE, nats=behind)
    return None


def _endings_and_texts(choices: list[Choice]) -> list[tuple[str, str]]:
    return [(choice.finish_reason, choice.text) for choice in choices]


def _other_choices(ours: ProbeReply, theirs: list[Choice]) -> Mismatch | None:
    """Find a difference in further choices that no other choice of a token explains."""
    if len(ours.further_choices) != len(theirs):
        counts = (f"{len(ours.further_choices) + 1} choices", len(theirs) + 1)
        return Mismatch(ours, Fault.FURTHER_CHOICES, *counts)
    for our_choice, their_choice in zip(ours.further_choices, theirs, strict=True):
        our_tokens = [token for token, _ in our_choice.steps]
        their_tokens = [token for token, _ in their_choice.steps]
        is_whole = PART_OF_A_CHARACTER not in our_choice.text + their_choice.text
        if our_tokens and our_tokens == their_tokens and is_whole:
            our_words = f"{our_choice.text} ({our_choice.finish_reason})"
            their_words = f"{their_choice.text} ({their_choice.finish_reason})"
            if our_words != their_words:
                return _other_text(ours, Fault.FURTHER_CHOICES, our_words, their_words)
    return None


def _ending(reply: ProbeReply | BaselineReply) -> tuple[str | None, int]:
    """Return why a reply ended, and after how many tokens."""
    return reply.finish_reason, reply.completion_tokens or len(reply.steps)


def _have_the_same_tokens(ours: ProbeReply, theirs: BaselineReply, limits: Limits) -> bool:
    """Say whether the two chose the same token at every place that both of them reached."""
    if not (ours.steps and theirs.steps):
        matched, _ = measures.first_difference(theirs.steps, ours.text)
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
    return PART_OF_A_CHARACTER in last_token or reply.text.rstrip().endswith(last_token)


def _furthest_behind(steps: list[Token]) -> float:
    """Return the most by which a chosen token was less likely than the likeliest, in nats."""
    return max(max(top.values()) - top[token] for token, top in steps)


def _other_text(reply: ProbeReply, fault: Fault, ours: str, theirs: str) -> Mismatch | None:
    """Quote both texts from a little before their first difference, if they have one."""
    if ours == theirs:
        return None
    shared = 0
    while ours[shared : shared + 1] == theirs[shared : shared + 1]:
        shared += 1
    start = max(0, shared - _SHOWN_CHARACTERS // 3)
    shown = slice(start, start + _SHOWN_CHARACTERS)
    return Mismatch(reply, fault, repr(ours[shown]), repr(theirs[shown]))
