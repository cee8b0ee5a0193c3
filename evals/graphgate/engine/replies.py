"""Chat requests and replies, in SGLang's spelling."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import AliasPath, BaseModel, Field, ValidationError, WrapValidator

from graphgate.common import secrets, thinking
from graphgate.engine import logs, stream
from graphgate.errors import RequestError

# One generated token, and the log-probabilities of the likeliest tokens at its position.
Token = tuple[str, dict[str, float]]
Body = dict[str, Any]
Effort = str | float  # of thinking: a tier's name, or a share of the largest budget

HELLO = {"messages": [{"role": "user", "content": "Hello"}], "max_tokens": 1}
WITH_ACCEPTANCE = {"return_spec_tokens_details": True}
DIGITS = 7  # that are kept of a log-probability: about as many as float32 has
WITH_CACHE_HITS = {"return_cached_tokens_details": True}
WITH_PROMPT_IDS = {"return_prompt_token_ids": True}
WITH_TOKEN_IDS = {"return_token_ids": True}  # those of the prompt, and of the reply
STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
VERBATIM = {"separate_reasoning": False, "skip_special_tokens": False}
NO_THINKING = {"thinking": False, "enable_thinking": False}  # each template reads one of them
USUAL_EFFORT = "default"  # stands for a request that thinks, and names no effort
GREEDY: Body = {"temperature": 0, "repetition_penalty": 1.0, "chat_template_kwargs": NO_THINKING}
# The fields that OpenAI's interface lacks. A strict server answers 400 to any of them.
SGLANGS_OWN = frozenset(
    {*WITH_ACCEPTANCE, *WITH_CACHE_HITS, *WITH_PROMPT_IDS, *VERBATIM, "chat_template_kwargs"}
    | {"cache_salt", "routed_dp_rank", "rid", "ignore_eos", "continue_final_message"}
    | {"min_p", "top_k", "repetition_penalty", *WITH_TOKEN_IDS, "input_ids"}
)
# A request that samples sends all of these, so that none comes from the generation config.
NO_LIMITS: Body = {"top_k": -1, "top_p": 1.0, "min_p": 0.0}
PENALTIES = ("frequency_penalty", "presence_penalty", "repetition_penalty")
NO_LOGPROB = -100.0  # is stored for null, NaN and -inf, which measure nothing


def _or_none(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Validate a part of a reply that graphgate can do without. One that is odd is absent."""
    try:
        return validate(value)
    except ValidationError:
        return None


T = TypeVar("T")
OrNone = Annotated[T | None, WrapValidator(_or_none)]
AcceptLength = Annotated[float, Field(gt=0, allow_inf_nan=False)]  # tokens for each verify pass


ToolCall = tuple[str, str]  # a function's name, and its arguments as they were written


class Choice(BaseModel):
    """One of the further answers to a request that asks for several."""

    text: str
    finish_reason: str
    steps: list[Token] = []


@dataclass
class Reply:
    """A server's whole answer to one chat request."""

    text: str
    reasoning: str | None
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int
    steps: list[Token] = field(default_factory=list)
    lists_candidates: bool = False  # `top_logprobs` came with every one of them
    accept_length: float | None = None  # tokens for each verify pass, under speculation
    cached_tokens: int = 0  # also 0 where the server does not say
    # How many verify passes accepted no draft, one draft, two, and so on.
    accepted_drafts: list[int] | None = None
    prompt_ids: list[int] = field(default_factory=list)  # only WITH_PROMPT_IDS or WITH_TOKEN_IDS
    output_ids: list[int] = field(default_factory=list)  # only WITH_TOKEN_IDS
    retries: int = 0
    cached_in: dict[str, int] = field(default_factory=dict)  # by tier; only WITH_CACHE_HITS
    tool_calls: list[ToolCall] = field(default_factory=list)
    further_choices: list[Choice] = field(default_factory=list)  # `completion_tokens` counts them

    @property
    def cut_off_thinking(self) -> bool:
        """Say whether the reply reached its cap before it began to answer."""
        return self.finish_reason == "length" and not thinking.answer(self.text).strip()


class _Candidate(BaseModel):
    token: str
    logprob: OrNone[float] = None


class _Position(_Candidate):
    top_logprobs: list[_Candidate] | None = None


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _Function(BaseModel):
    name: str | None = None
    arguments: str | None = None


class _ToolCall(BaseModel):
    function: _Function


class _Message(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: OrNone[list[_ToolCall]] = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None
    logprobs: _Logprobs | None = None
    prompt_token_ids: OrNone[list[int]] = None
    response_token_ids: OrNone[list[int]] = None

    @property
    def positions(self) -> list[_Position]:
        if self.logprobs and self.logprobs.content:
            return self.logprobs.content
        return []


class _Drafts(BaseModel):
    spec_accept_length: OrNone[AcceptLength] = None
    spec_num_correct_drafts: OrNone[Annotated[int, Field(ge=0, lt=2**32)]] = None
    spec_verify_ct: OrNone[Annotated[int, Field(gt=0, lt=2**32)]] = None
    spec_correct_drafts_histogram: OrNone[list[int]] = None

    def accept_length(self, tokens: int) -> float | None:
        """Return the tokens for each verify pass, in a reply of this many tokens.

        SGLang's own figure counts the prefill's token, so it is above 1 with no draft right.
        """
        if self.spec_num_correct_drafts is not None and self.spec_verify_ct:
            return 1 + self.spec_num_correct_drafts / self.spec_verify_ct
        length = self.spec_accept_length
        if length and length * (tokens - 1) < tokens + 1e-6:  # no draft was right
            return 1
        return length


class _Usage(BaseModel):
    cached_tokens: OrNone[int] = Field(
        None, validation_alias=AliasPath("prompt_tokens_details", "cached_tokens")
    )
    prompt_tokens: Annotated[int, Field(ge=0, lt=2**32)] | None = None
    completion_tokens: Annotated[int, Field(ge=0, lt=2**32)] | None = None


class _CacheHits(BaseModel):
    device: OrNone[int] = None
    host: OrNone[int] = None
    storage: OrNone[int] = None

    def by_tier(self) -> dict[str, int]:
        """Return the tokens that each tier served, for those that served any."""
        return {tier: tokens for tier, tokens in self if tokens}


class _Completion(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: _Usage | None = None
    drafts: OrNone[_Drafts] = Field(
        None, validation_alias=AliasPath("sglext", "spec_tokens_details")
    )
    cached: OrNone[_CacheHits] = Field(
        None, validation_alias=AliasPath("sglext", "cached_tokens_details")
    )


def greedy(content: Any, max_tokens: int, cache: str, rank: int | None = None) -> Body:
    """Make a greedy request with thinking off. Only those with the same `cache` share a prefix."""
    body = {
        "messages": [{"role": "user", "content": content}],
        "max_tokens": max_tokens,
        **GREEDY,
        "cache_salt": cache,
    }
    if rank is not None:
        body["routed_dp_rank"] = rank
    return body


def asking(messages: list[Body], sampling: Body) -> Body:
    """Make an eval's request. Of its settings, only `system_prompt` is no field of that name."""
    fields = dict(sampling)
    system = fields.pop("system_prompt", None)
    if system:
        messages = [{"role": "system", "content": system}, *messages]
    return {"messages": messages, **fields}


def with_logprobs(body: Body, top: int) -> Body:
    """Ask for the output's log-probabilities. Asking for the prompt's bypasses bounded replay."""
    return body | {"logprobs": True, "top_logprobs": top}


def continuing(body: Body, start: str) -> Body:
    """Make the reply go on from this text. Keep thinking off, or DeepSeek puts it in a thought."""
    messages = [*body["messages"], {"role": "assistant", "content": start}]
    return body | {"messages": messages, "continue_final_message": True}


def of_tokens(body: Body, token_ids: list[int]) -> Body:
    """Give a request these tokens as its prompt. SGLang then reads no message, and no image."""
    return body | {"input_ids": token_ids}


def with_thinking(body: Body, effort: Effort) -> Body:
    """Turn a request's thinking on, at this effort."""
    body = body | {"chat_template_kwargs": dict.fromkeys(NO_THINKING, True)}
    if effort != USUAL_EFFORT:
        body["reasoning_effort"] = effort
    return body


def following(body: Body, earlier: Body, answer: str) -> Body:
    """Make a request the next turn of an earlier one's conversation, after the server's answer."""
    said = {"role": "assistant", "content": answer}
    return body | {"messages": [*earlier["messages"], said, *body["messages"]]}


def sampled(body: Body, seed: int, top_k: int) -> Body:
    return body | NO_LIMITS | {"temperature": 1.0, "top_k": top_k, "seed": seed}


def biased(body: Body, token_id: int, bias: int) -> Body:
    return body | {"logit_bias": {str(token_id): bias}}


def of_fixed_length(body: Body) -> Body:
    return body | {"ignore_eos": True}


def is_measured(steps: list[Token]) -> bool:
    """Say whether there are log-probabilities, and all of them are numbers."""
    for _, top in steps:
        if not top:
            return False
        for logprob in top.values():
            if not math.isfinite(logprob) or logprob == NO_LOGPROB:
                return False
    return bool(steps)


def parse(status: int, raw: bytes) -> Reply:
    """Read a chat reply, streamed or not. Raises RequestError for anything but a whole answer."""
    try:
        events = stream.events(raw)
        data = stream.folded(events) if events else json.loads(raw)
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
        kind = "malformed JSON" if status == 200 else f"HTTP {status}"
        raise _refusal(kind, _excerpt(raw.decode(errors="replace")), status) from None
    if status != 200:
        raise _refusal(f"HTTP {status}", _message(data), status)
    if isinstance(data, dict) and (data.get("error") or data.get("object") == "error"):
        raise _refusal("error in a 200 reply", _message(data), status)
    try:
        return _reply(_Completion.model_validate(data))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        cause = _excerpt(f"{place}: {first['msg']}")
        raise RequestError(f"not a chat completion: {cause}", status) from error


def _refusal(kind: str, said: str, status: int) -> RequestError:
    """Make the error for a reply that is no answer, and mark whether SGLang's code raised."""
    error = RequestError(f"{kind}: {said}", status, logs.shortage(said))
    # SGLang answers 400 or 500 if its code raises on a request, and 200 if a stream had begun.
    error.is_crash = status in (200, 400, 500) and not error.shortage
    return error


def _reply(completion: _Completion) -> Reply:
    """Read a completion. Raises RequestError if a choice did not end normally."""
    choice = completion.choices[0]
    first, *further = map(_choice, completion.choices)
    usage = completion.usage or _Usage()
    completion_tokens = usage.completion_tokens or 0
    drafts = completion.drafts or _Drafts()
    cached_in = (completion.cached or _CacheHits()).by_tier()
    tool_calls = []
    for call in choice.message.tool_calls or []:
        tool_calls.append((_text(call.function.name or ""), _text(call.function.arguments or "")))
    return Reply(
        text=first.text,
        reasoning=_text(choice.message.reasoning_content or "") or None,
        finish_reason=first.finish_reason,
        prompt_tokens=usage.prompt_tokens or 0,
        completion_tokens=completion_tokens,
        steps=first.steps,
        lists_candidates=all(position.top_logprobs for position in choice.positions),
        accept_length=drafts.accept_length(completion_tokens),
        cached_tokens=usage.cached_tokens or sum(cached_in.values()),
        cached_in=cached_in,
        accepted_drafts=drafts.spec_correct_drafts_histogram or None,
        prompt_ids=choice.prompt_token_ids or [],
        output_ids=choice.response_token_ids or [],
        tool_calls=tool_calls,
        further_choices=further,
    )


def _choice(choice: _Choice) -> Choice:
    finish = choice.finish_reason
    if finish not in ("stop", "length", "tool_calls", "function_call", "content_filter"):
        raise RequestError(f"finish reason `{_excerpt(str(finish))}`", 200)
    steps = [_token(position) for position in choice.positions]
    return Choice(text=_text(choice.message.content or ""), finish_reason=finish, steps=steps)


def _token(position: _Position) -> Token:
    """Read one position's token and candidates. Of two with the same text, the first counts."""
    top: dict[str, float] = {}
    for entry in [position, *(position.top_logprobs or [])]:
        value = NO_LOGPROB
        if entry.logprob is not None and math.isfinite(entry.logprob):
            value = round(entry.logprob, DIGITS)
        top.setdefault(_text(entry.token), value)
    return _text(position.token), top


def _text(value: str) -> str:
    return value.encode(errors="replace").decode()  # a lone surrogate could not be stored


def _message(data: Any) -> str:
    """Quote the message of an error reply, which may lie under `error`, `message` or both."""
    if isinstance(data, dict) and data.get("error"):
        data = data["error"]
    if isinstance(data, dict) and "message" in data:
        data = data["message"]
    return _excerpt(str(data))


def _excerpt(text: str) -> str:
    """Shorten a server's text to one line. Secrets are hidden first, so that none is cut in two."""
    line = " ".join(secrets.hide(text).split())
    return _text(line[:300])
