"""What a case is: a text, the request that it answers, its splits, and what it should give."""

import json
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphgate.steps.parsers import splits
from graphgate.steps.parsers.formats import Call
from graphgate.steps.parsers.records import Reading
from graphgate.steps.parsers.splits import Splits

THOUGHT = "Is 1 < 2? Yes."
ANSWER = "It is [so]."
_JUMBLES = 8


def no_splits(_text: str) -> Splits:
    return {}


@dataclass(frozen=True)
class Case:
    """One output of the model. The fields that it shares with `Trial` are explained there."""

    name: str
    text: str
    expected: Reading | None = None
    request: dict[str, Any] = field(default_factory=dict)  # its fields, beside the usual ones
    splits: Callable[[str], Splits] = splits.usual
    is_cut_off: bool = False
    should_be_allowed: bool | None = None
    is_plain: bool = False


def call_in_words(name: str, arguments: str) -> str:
    """Write a call so that two which mean the same are equal."""
    try:
        arguments = json.dumps(json.loads(arguments), ensure_ascii=False, sort_keys=True)
    except ValueError:
        arguments = f"not JSON: {arguments}"
    return f"{name}({arguments})"


def reading(calls: Sequence[Call] = (), content: str = "", reasoning: str = "") -> Reading:
    """Return what a client should get from a finished reply with these parts."""
    return Reading(
        reasoning=reasoning,
        content=content,
        calls=tuple(call_in_words(call.name, json.dumps(call.arguments)) for call in calls),
        finish_reason="tool_calls" if calls else "stop",
    )


def cut_off(case: Case, places: Sequence[int]) -> Iterator[Case]:
    """Yield a case's text as the limit on tokens would leave it, at each of these places."""
    for place in places:
        name = f"{case.name}, cut off after {place} characters"
        yield Case(name, case.text[:place], None, case.request, splits.by_token, is_cut_off=True)


def jumbles(parts: list[str], request: dict[str, Any]) -> Iterator[Case]:
    """Yield markers and words in no sound order, to reach what a format's rarer markers do."""
    chance = random.Random(0)
    for number in range(1, _JUMBLES + 1):
        text = ""
        for part in [parts[0], *chance.choices(parts, k=4)][number % 2 :]:
            text += part + chance.choice(("", "\n", "so ", '{"a": 1}'))
        yield Case(f"jumble {number} of its markers", text, None, request, is_cut_off=True)
