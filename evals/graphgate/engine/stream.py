"""A streamed chat completion, put together as the one that would have come without streaming."""

import json
from typing import Any


def events(raw: bytes) -> list[Any]:
    """Raises ValueError if one is not JSON."""
    data = [line[5:].strip() for line in raw.splitlines() if line.startswith(b"data:")]
    return [json.loads(one) for one in data if one != b"[DONE]"]


def folded(chunks: list[Any]) -> Any:
    """An error that follows the 200 arrives as an event, and then stands for the whole."""
    message, positions = {"content": "", "reasoning_content": ""}, list[Any]()
    choice = {"message": message, "logprobs": {"content": positions}, "finish_reason": None}
    whole: dict[str, Any] = {"choices": [choice]}
    for chunk in chunks:
        if not isinstance(chunk, dict) or not isinstance(chunk.get("choices"), list):
            return chunk
        whole |= {key: chunk[key] for key in ("usage", "sglext") if chunk.get(key)}
        for part in chunk["choices"]:
            for key in message:
                message[key] += part["delta"].get(key) or ""
            positions += (part.get("logprobs") or {}).get("content") or []
            choice["finish_reason"] = part.get("finish_reason") or choice["finish_reason"]
    return whole
