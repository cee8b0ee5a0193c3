"""Anthropic's Messages interface."""

import json
from typing import Any

from graphgate.engine.endpoints.endpoint import Endpoint, Question, call
from graphgate.engine.endpoints.exchange import Reading
from graphgate.engine.replies import Body

_ENDINGS = {"max_tokens": "length", "end_turn": "stop", "stop_sequence": "stop", "tool_use": "stop"}


def _ask(question: Question) -> Body:
    body = question.fields("max_tokens", "temperature", "cache_salt", stop_sequences="stop")
    return _prompt(question) | body


def _ask_to_count(question: Question) -> Body | None:
    if question.has_images:  # it counts an image as one token
        return None
    return _prompt(question)


def _prompt(question: Question) -> Body:
    """Return the fields that make up the prompt."""
    body: Body = question.fields("model") | {"messages": []}
    for message in question.chat["messages"]:
        if message["role"] == "system":
            body["system"] = message["content"]
        else:
            body["messages"].append(_message(message))
    if "tools" in question.chat:
        body["tools"] = [_tool(tool["function"]) for tool in question.chat["tools"]]
    return body


def _tool(function: Body) -> Body:
    tool = dict(function)
    tool["input_schema"] = tool.pop("parameters")
    return tool


def _message(message: Body) -> Body:
    content = message["content"]
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
        return {"role": "user", "content": [result]}
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    blocks = [_block(part) for part in content]
    for tool_call in message.get("tool_calls", []):
        function = tool_call["function"]
        use = {"id": tool_call["id"], "name": function["name"]}
        blocks.append({"type": "tool_use", "input": json.loads(function["arguments"])} | use)
    return {"role": message["role"], "content": blocks}


def _block(part: Body) -> Body:
    if "text" in part:
        return part
    media_type, _, data = part["image_url"]["url"].removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _read(reply: Any) -> Reading:
    thoughts = ""
    text = ""
    calls = []
    for block in reply["content"]:
        thoughts += block.get("thinking", "")
        text += block.get("text", "")
        if block["type"] == "tool_use":
            calls.append(call(block["name"], block.get("partial_json") or block["input"]))
    usage = reply["usage"]
    return Reading(
        prompt_tokens=usage["input_tokens"] + (usage.get("cache_read_input_tokens") or 0),
        thoughts=thoughts,
        text=text,
        calls=calls,
        ending=_ENDINGS[reply["stop_reason"]],
        completion_tokens=usage["output_tokens"],
    )


def _read_stream(events: list[Any]) -> Reading:
    """Build the message up from its events, as a client does."""
    blocks = {}
    usage = dict(events[0]["message"]["usage"])
    stop_reason = None
    for event in events:
        if event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for key in ("text", "thinking", "partial_json"):
                block[key] = block.get(key, "") + event["delta"].get(key, "")
        elif event["type"] == "message_delta":
            usage |= event["usage"]
            stop_reason = event["delta"]["stop_reason"]
    return _read({"content": blocks.values(), "usage": usage, "stop_reason": stop_reason})


MESSAGES = Endpoint(
    "/v1/messages",
    ask=_ask,
    read=_read,
    follows=("stop", "tools"),
    read_stream=_read_stream,
    pieces=("text", "thinking", "partial_json"),
)
COUNT_TOKENS = Endpoint(
    "/v1/messages/count_tokens",
    ask=_ask_to_count,
    read=lambda reply: Reading(prompt_tokens=reply["input_tokens"]),
    follows=("tools",),
    lacks_added_bos=True,
)
