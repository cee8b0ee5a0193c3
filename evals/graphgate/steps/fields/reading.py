"""Turns a reply into a table of values. A stream is first joined, as its cuts depend on timing."""

import json
from http import HTTPStatus
from typing import Any

from graphgate.common import secrets
from graphgate.engine import stream
from graphgate.engine.endpoints import leaves
from graphgate.steps.fields.records import FieldReply

_TEXTS = ("text", "content", "reasoning_content", "arguments")  # that a stream gives in pieces
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError)
_LONGEST_PROBLEM = 300  # characters


def fill_in(reply: FieldReply, status: int, raw: bytes) -> None:
    """Give a request's record what came back for it."""
    if status == HTTPStatus.OK:
        try:
            status, whole = _whole(raw, is_streamed=bool(reply.body.get("stream")))
        except _UNREADABLE as error:
            status = 0
            whole = repr(error)
        if status == HTTPStatus.OK:
            reply.values = leaves.of_reply(whole)
            reply.passed_over = sorted(leaves.passing_keys(whole))
        raw = json.dumps(whole).encode()
    reply.status = status
    if not reply.is_answered:
        words = secrets.hide(raw.decode(errors="replace"))
        reply.problem = " ".join(words.split())[:_LONGEST_PROBLEM]


def _whole(raw: bytes, is_streamed: bool) -> tuple[int, Any]:
    """Return a reply's true status and its JSON. A stream tells of an error after its 200."""
    if not is_streamed:
        return HTTPStatus.OK, json.loads(raw)
    joined: dict[str, Any] = {}
    for event in stream.events(raw):
        if "error" in event:
            return int(event["error"]["code"]), event
        if "choices" in event:
            choices = {str(choice["index"]): choice for choice in event["choices"]}
            joined = _joined(joined, event | {"choices": choices})
            continue
        index = str(event.get("index", 0))
        if len(event["output_ids"]) == event["meta_info"]["completion_tokens"]:
            joined[index] = event  # it has all that came before
        else:
            joined[index] = _joined(joined.get(index), event)
    if not joined:
        raise ValueError("the stream has no event")
    return HTTPStatus.OK, joined


def _joined(so_far: Any, piece: Any, key: str = "") -> Any:
    """Add a piece of a stream to what has come. Lists and texts grow, and the rest is replaced."""
    if piece is None:
        return so_far
    if isinstance(so_far, dict) and isinstance(piece, dict):
        return so_far | {name: _joined(so_far.get(name), piece[name], name) for name in piece}
    if so_far is not None and (isinstance(piece, list) or key in _TEXTS):
        return so_far + piece
    return piece
