"""Finds the first place at which two replies of endpoints differ."""

import itertools
from dataclasses import dataclass
from typing import Any

from graphgate.engine.endpoints.exchange import Leaf, Reading

_OF_THE_PROMPT = ("prompt_tokens", "prompt_ids")


@dataclass(frozen=True)
class Difference:
    """One part of a reply, with its value in ours and in the other."""

    part: str
    ours: Any
    theirs: Any


@dataclass(frozen=True)
class Slack:
    """How far two sound replies may differ."""

    nats: float
    strips_text: bool = False  # a parser strips a whole reply's ends, and not a stream's
    has_a_tie: bool = False  # of two tokens, so that the replies may part


def has_a_tie(reading: Reading, nats: float) -> bool:
    """Say whether rounding could have chosen another token somewhere in this reply."""
    return any(len(top) > 1 and top[0] - top[1] < nats for top in reading.top_logprobs or [])


def in_readings(ours: Reading, theirs: Reading, slack: Slack) -> Difference | None:
    """Compare the parts that both replies tell, from the prompt onwards."""
    for part in Reading.model_fields:
        our_value = getattr(ours, part)
        their_value = getattr(theirs, part)
        if our_value is None or their_value is None:
            continue
        if slack.has_a_tie and part not in _OF_THE_PROMPT:
            return None
        if not _are_alike(our_value, their_value, slack):
            return Difference(part, our_value, their_value)
    return None


def in_leaves(ours: dict[str, Leaf], theirs: dict[str, Leaf], slack: Slack) -> Difference | None:
    """Compare each value of the other reply with ours. A new key of ours harms no client."""
    if slack.has_a_tie:
        return None
    for place, their_value in theirs.items():
        if not _are_alike(ours.get(place), their_value, slack):
            return Difference(place, ours.get(place), their_value)
    return None


def _are_alike(ours: Any, theirs: Any, slack: Slack) -> bool:
    if isinstance(ours, list) and isinstance(theirs, list):
        pairs = itertools.zip_longest(ours, theirs)
        return all(_are_alike(our_item, their_item, slack) for our_item, their_item in pairs)
    if isinstance(ours, float) and isinstance(theirs, float):
        return abs(ours - theirs) <= slack.nats
    if isinstance(ours, str) and isinstance(theirs, str) and slack.strips_text:
        return ours.strip() == theirs.strip()
    return bool(ours == theirs)
