"""OpenAI's Responses interface."""

from typing import Any

from graphgate.engine.endpoints.endpoint import Endpoint, Question, call
from graphgate.engine.endpoints.exchange import Reading
from graphgate.engine.replies import Body

_ENDINGS = {"completed": "stop", "incomplete": "length"}
_WITHHELD = 2  # before 1.0, SGLang generates so many tokens fewer than `max_output_tokens`


def _ask(question: Question) -> Body:
    chat = question.chat
    body = question.fields("model", "temperature", "cache_salt", "top_logprobs", "stop")
    body |= question.fields(max_output_tokens="max_tokens")
    body |= {"input": [], "store": False, "include": ["message.output_text.logprobs"]}
    if question.release.startswith("0."):
        body["max_output_tokens"] += _WITHHELD
    for message in chat["messages"]:
        if message["role"] == "system":
            body["instructions"] = message["content"]
        else:
            body["input"] += _items(message)
    if "tools" in chat:
        body["tools"] = [{"type": "function"} | tool["function"] for tool in chat["tools"]]
    return body


def _items(message: Body) -> list[Body]:
    """Return the items of input that stand for one chat message."""
    content = message["content"]
    if message["role"] == "tool":
        result = {"call_id": message["tool_call_id"], "output": content}
        return [{"type": "function_call_output"} | result]
    items = []
    if isinstance(content, list):
        content = [_part(part) for part in content]
    if content:
        items.append({"role": message["role"], "content": content})
    for tool_call in message.get("tool_calls", []):
        items.append({"type": "function_call", "call_id": tool_call["id"]} | tool_call["function"])
    return items


def _part(part: Body) -> Body:
    if "text" in part:
        return {"type": "input_text", "text": part["text"]}
    return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}


def _read(reply: Any) -> Reading:
    texts = {"message": "", "reasoning": ""}
    calls = []
    positions: list[Any] = []
    for item in reply["output"]:
        if item["type"] == "function_call":
            calls.append(call(item["name"], item["arguments"]))
        for part in item.get("content") or []:
            texts[item["type"]] += part["text"]
            positions += part.get("logprobs") or []
    usage = reply["usage"]
    reading = Reading(
        prompt_tokens=usage["input_tokens"],
        thoughts=texts["reasoning"],
        text=texts["message"],
        calls=calls,
        ending=_ENDINGS[reply["status"]],
        completion_tokens=usage["output_tokens"],
    )
    if positions:
        reading.add_positions(positions)
    return reading


def _read_stream(events: list[Any]) -> Reading:
    """Take what was said from the pieces, as a client does, and the rest from the last event."""
    if [event["sequence_number"] for event in events] != list(range(len(events))):
        raise ValueError("its events are not numbered in order")
    reading = _read(events[-1]["response"])
    reading.text = _joined(events, "response.output_text.delta")
    reading.thoughts = _joined(events, "response.reasoning_text.delta")
    reading.calls = []
    for event in events:
        item = event.get("item", {})
        if event["type"] == "response.output_item.added" and item["type"] == "function_call":
            of_the_call = [piece for piece in events if piece.get("item_id") == item["id"]]
            arguments = _joined(of_the_call, "response.function_call_arguments.delta")
            reading.calls.append(call(item["name"], arguments))
    return reading


def _joined(events: list[Any], event_type: str) -> str:
    return "".join(event["delta"] for event in events if event["type"] == event_type)


RESPONSES = Endpoint(
    "/v1/responses",
    ask=_ask,
    read=_read,
    follows=("stop", "tools"),
    read_stream=_read_stream,
    to_stream={"stream": True, "include": []},  # SGLang streams no log-probabilities here
    pieces=("delta",),
)
