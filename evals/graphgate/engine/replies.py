"""Chat requests and replies, in SGLang's spelling."""

import json
import math
from dataclasses import dataclass, field
from typing import Any

from graphgate import secrets
from graphgate.errors import RequestError

# One generated token, and the log-probabilities of the likeliest tokens at its position.
Step = tuple[str, dict[str, float]]
Body = dict[str, Any]

HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
WITH_ACCEPTANCE = {"return_spec_tokens_details": True}
LOWEST_LOGPROB = -100.0  # stands in for -inf and NaN, which JSON can't hold


@dataclass
class Reply:
    text: str
    reasoning: str | None
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int
    steps: list[Step] = field(default_factory=list)
    accept_length: float | None = None  # tokens for each verify pass, under speculation
    retries: int = 0


def greedy(content: Any, max_tokens: int, cache: str, rank: int | None = None) -> Body:
    """A greedy request with thinking off. Only requests with the same `cache` share a prefix."""
    return {
        "messages": [{"role": "user", "content": content}],
        "max_tokens": max_tokens,
        "temperature": 0,
        "repetition_penalty": 1.0,
        "chat_template_kwargs": {"thinking": False, "enable_thinking": False},
        "cache_salt": cache,
        **({} if rank is None else {"routed_dp_rank": rank}),
    }


def with_logprobs(body: Body, top: int) -> Body:
    """Output log-probabilities only: asking for the prompt's would bypass bounded replay."""
    return body | {"logprobs": True, "top_logprobs": top} | WITH_ACCEPTANCE


def of_fixed_length(body: Body) -> Body:
    return body | {"ignore_eos": True}


def parse(status: int, raw: bytes) -> Reply:
    """Raises RequestError for anything but a whole answer."""
    try:
        # An error that follows the 200 arrives as one event of a stream.
        data = json.loads(raw.removeprefix(b"data:").partition(b"\ndata:")[0])
    except (ValueError, RecursionError):
        kind = "malformed JSON" if status == 200 else f"HTTP {status}"
        raise RequestError(f"{kind}: {_excerpt(raw.decode(errors='replace'))}", status) from None
    if status != 200:
        raise RequestError(f"HTTP {status}: {_message(data)}", status)
    try:
        if data.get("error") or data.get("object") == "error":
            raise RequestError(f"error in a 200 reply: {_message(data)}", status)
        return _reply(data)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise RequestError(f"not a chat completion: {_excerpt(str(data))}", status) from error


def _reply(data: dict[str, Any]) -> Reply:
    choice, usage = data["choices"][0], data.get("usage") or {}
    finish, message = choice["finish_reason"], choice["message"]
    if finish not in ("stop", "length", "tool_calls", "function_call", "content_filter"):
        raise RequestError(f"finish reason `{finish}`", 200)
    speculation = (data.get("sglext") or {}).get("spec_tokens_details") or {}
    return Reply(
        text=_text(message.get("content") or ""),
        reasoning=_text(message.get("reasoning_content") or "") or None,
        finish_reason=finish,
        prompt_tokens=int(usage.get("prompt_tokens") or 0),
        completion_tokens=int(usage.get("completion_tokens") or 0),
        steps=[_step(item) for item in (choice.get("logprobs") or {}).get("content") or []],
        accept_length=speculation.get("spec_accept_length") or None,
    )


def _step(item: dict[str, Any]) -> Step:
    top: dict[str, float] = {}
    for entry in [item, *(item.get("top_logprobs") or [])]:
        value = entry["logprob"]
        finite = value is not None and math.isfinite(value)
        top.setdefault(_text(entry["token"]), round(value, 4) if finite else LOWEST_LOGPROB)
    return _text(item["token"]), top


def _text(value: str) -> str:
    return value.encode(errors="replace").decode()  # a lone surrogate could not be stored


def _message(data: Any) -> str:
    inner = data.get("error") or data if isinstance(data, dict) else data
    return _excerpt(str(inner.get("message", inner) if isinstance(inner, dict) else inner))


def _excerpt(text: str) -> str:
    return _text(" ".join(secrets.hide(text).split())[:300])  # cut after hiding, not through it
