"""A whole reply as a flat table of values, without those that differ from one time to the next."""

import re
from collections.abc import Collection
from typing import Any

from graphgate.common import secrets
from graphgate.engine.endpoints.exchange import Leaf

# Keys that tell how a request was served: when, how fast, by whom, and in which company.
_PASSING_KEY = re.compile(
    r"(?:^|_)(?:created|at|ts|time|latency|duration|throughput|retractions|rank|b64)(?:_|$)"
    r"|^spec_|cache|^sequence_number$|^model$"
)
# The places at which a fraction is a part of the answer. Elsewhere it may be a time, by any name.
# An item of a list, such as a hidden state, is never one.
_OF_THE_ANSWER = re.compile(r"prob|score|mass|confidence|temperature|top_p|penalty|entropy|\.\d+$")
_RANDOM_ID = re.compile(r"[0-9a-f]{8,}$")
_DIGITS = 6


def of_reply(reply: Any) -> dict[str, Leaf]:
    """Return each value by its place, such as `usage.input_tokens`. A null counts as absent."""
    leaves: dict[str, Leaf] = {}
    _collect(reply, "", (), leaves)
    return leaves


def of_stream(events: list[Any], pieces: Collection[str]) -> dict[str, Leaf]:
    """Return the values of a stream's events, without those under the keys in `pieces`.

    A server may join neighbouring events of one type. So these count as one, with its last values.
    """
    leaves: dict[str, Leaf] = {}
    types: list[str] = []
    for event in events:
        its_type = event.get("type", "")
        if its_type not in types[-1:]:
            types.append(its_type)
        _collect(event, f"events.{len(types) - 1}", pieces, leaves)
    leaves["events.length"] = len(types)
    return leaves


def passing_keys(value: Any) -> set[str]:
    """Return the keys, at any depth of a reply, that have a value which is left out."""
    keys = set()
    if isinstance(value, list):
        for item in value:
            keys |= passing_keys(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            is_a_time = isinstance(item, float) and not _OF_THE_ANSWER.search(key)
            if item is not None and (is_a_time or _PASSING_KEY.search(key)):
                keys.add(key)
            else:
                keys |= passing_keys(item)
    return keys


def _collect(value: Any, place: str, left_out: Collection[str], leaves: dict[str, Leaf]) -> None:
    if isinstance(value, list):
        value = {"length": len(value)} | {str(index): item for index, item in enumerate(value)}
    if isinstance(value, dict):
        for key, item in value.items():
            if key not in left_out and not _PASSING_KEY.search(key):
                _collect(item, f"{place}.{key}".removeprefix("."), left_out, leaves)
    elif isinstance(value, str):
        leaves[place] = _RANDOM_ID.sub("<id>", secrets.hide(value))
    elif isinstance(value, float):
        if _OF_THE_ANSWER.search(place):
            leaves[place] = round(value, _DIGITS)
    elif value is not None:
        leaves[place] = value
