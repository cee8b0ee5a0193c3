"""OpenAI's chat and completions, and SageMaker's way to the chat."""

from dataclasses import replace
from typing import Any

from graphgate.engine import replies, stream
from graphgate.engine.description import CHAT as CHAT_PATH
from graphgate.engine.endpoints import tokens
from graphgate.engine.endpoints.endpoint import Endpoint, Question, call
from graphgate.engine.endpoints.exchange import Reading
from graphgate.engine.replies import Body


def _read_chat(reply: Any) -> Reading:
    choice = reply["choices"][0]
    message = choice["message"]
    calls = []
    for tool_call in message.get("tool_calls") or []:
        calls.append(call(tool_call["function"]["name"], tool_call["function"]["arguments"]))
    reading = Reading(
        prompt_tokens=reply["usage"]["prompt_tokens"],
        prompt_ids=choice.get("prompt_token_ids"),
        thoughts=message.get("reasoning_content") or "",
        text=message["content"] or "",
        calls=calls,
        output_ids=choice.get("response_token_ids"),
        ending=choice["finish_reason"].replace("tool_calls", "stop"),
        completion_tokens=reply["usage"]["completion_tokens"],
    )
    positions = (choice.get("logprobs") or {}).get("content") or []
    if len(positions) == reading.completion_tokens:  # a stream has none for text that it held back
        reading.add_positions(positions)
    return reading


def _ask_completion(question: Question) -> Body | None:
    if not tokens.is_plain(question):
        return None
    body = question.fields("model", "max_tokens", "temperature", "cache_salt", "return_token_ids")
    body |= question.fields("stop", logprobs="top_logprobs")
    return body | {"prompt": question.answer.prompt_ids}


def _read_completion(chunks: list[Any]) -> Reading:
    """Join a stream's chunks. A whole reply has the form of one of them."""
    text = ""
    ending = ""
    output_ids: list[int] = []
    logprobs = []
    tops = []
    for chunk in chunks:
        for choice in chunk["choices"][:1]:
            text += choice["text"]
            ending = choice["finish_reason"] or ending
            output_ids += choice.get("token_ids") or []
            if choice.get("logprobs"):
                logprobs += choice["logprobs"]["token_logprobs"]
                tops += choice["logprobs"]["top_logprobs"]
    usage = chunks[-1]["usage"]
    return Reading(
        prompt_tokens=usage["prompt_tokens"],
        text=text,
        output_ids=output_ids,
        ending=ending,
        completion_tokens=usage["completion_tokens"],
        # An echoed prompt's first token has none.
        logprobs=[logprob for logprob in logprobs if logprob is not None],
        top_logprobs=[sorted(top.values(), reverse=True) for top in tops if top],
    )


CHAT = Endpoint(
    CHAT_PATH,
    ask=lambda question: question.chat,
    read=_read_chat,
    follows=("stop", "tools"),
    read_stream=lambda events: _read_chat(stream.folded(events)),
    to_stream=replies.STREAMED | dict.fromkeys(replies.WITH_TOKEN_IDS, False),
    pieces=("delta", "logprobs"),
)
SAGEMAKER = replace(CHAT, path="/invocations", follows=(), read_stream=None)
COMPLETIONS = Endpoint(
    "/v1/completions",
    ask=_ask_completion,
    read=lambda reply: _read_completion([reply]),
    follows=("stop",),
    read_stream=_read_completion,
    to_stream=replies.STREAMED,
    pieces=("text", "logprobs", "token_ids"),
)
