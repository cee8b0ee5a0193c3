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
    message = {"content": "", "reasoning_content": ""}
    positions: list[Any] = []
    choice = {"message": message, "logprobs": {"content": positions}, "finish_reason": None}
    completion: dict[str, Any] = {"choices": [choice]}
    for chunk in chunks:
        if not isinstance(chunk, dict) or not isinstance(chunk.get("choices"), list):
            return chunk
        for key in ("usage", "sglext"):
            if chunk.get(key):
                completion[key] = chunk[key]
        for update in chunk["choices"]:
            for key in message:
                message[key] += update["delta"].get(key) or ""
            logprobs = update.get("logprobs") or {}
            positions += logprobs.get("content") or []
            if update.get("finish_reason"):
                choice["finish_reason"] = update["finish_reason"]
    return completion
