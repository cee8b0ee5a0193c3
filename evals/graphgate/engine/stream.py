"""A streamed chat completion, put together as the one that would have come without streaming."""

import json
from typing import Any


def events(raw: bytes) -> list[Any]:
    """Parse the events of a stream. Raises ValueError if one is not JSON."""
    parsed = []
    for line in raw.splitlines():
        if not line.startswith(b"data:"):
            continue
        data = line.removeprefix(b"data:").strip()
        if data != b"[DONE]":
            parsed.append(json.loads(data))
    return parsed


def folded(chunks: list[Any]) -> Any:
    """Join a stream's events into one completion.

    An error that follows the 200 arrives as an event, and then stands for the whole.
    """
    choices = {0: _empty_choice()}
    completion: dict[str, Any] = {}
    for chunk in chunks:
        if not isinstance(chunk, dict) or not isinstance(chunk.get("choices"), list):
            return chunk
        for key in ("usage", "sglext"):
            if chunk.get(key):
                completion[key] = chunk[key]
        for update in chunk["choices"]:
            _add(update, choices.setdefault(update.get("index") or 0, _empty_choice()))
    return completion | {"choices": [choices[index] for index in sorted(choices)]}


def _empty_choice() -> dict[str, Any]:
    message = {"content": "", "reasoning_content": "", "tool_calls": []}
    return {"message": message, "logprobs": {"content": []}, "finish_reason": None}


def _add(update: dict[str, Any], choice: dict[str, Any]) -> None:
    """Add one event's part of a choice to what has come of it so far."""
    message = choice["message"]
    for key in ("content", "reasoning_content"):
        message[key] += update["delta"].get(key) or ""
    for piece in update["delta"].get("tool_calls") or []:
        _add_to_calls(piece, message["tool_calls"])
    logprobs = update.get("logprobs") or {}
    choice["logprobs"]["content"] += logprobs.get("content") or []
    if update.get("finish_reason"):
        choice["finish_reason"] = update["finish_reason"]


def _add_to_calls(piece: dict[str, Any], calls: list[dict[str, Any]]) -> None:
    """Add a piece of a tool call to the call of the same index, as a client would."""
    index = piece.get("index")
    call = next((call for call in calls if call["index"] == index), None)
    if call is None:
        call = {"index": index, "function": {"name": "", "arguments": ""}}
        calls.append(call)
    written = piece.get("function") or {}
    for key in call["function"]:
        call["function"][key] += written.get(key) or ""
