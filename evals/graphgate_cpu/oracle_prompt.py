"""Makes a chat request's prompt as transformers' processor does. Nothing here imports SGLang."""

import base64
import io
import json
from typing import Any

import torch
from PIL import Image


def inputs_of(processor: Any, body: dict[str, Any], *, sees_images: bool) -> Any:
    """Return the model's inputs for a request."""
    messages = []
    for message in body["messages"]:
        message = _with_parsed_arguments(message)
        if sees_images:
            message = _with_decoded_parts(message)
        messages.append(message)
    continues = bool(body.get("continue_final_message")) and messages[-1]["role"] == "assistant"
    inputs: Any = processor.apply_chat_template(
        messages,
        add_generation_prompt=not continues,
        continue_final_message=continues,
        tools=_shown_tools(body),
        tokenize=True,
        return_dict=True,
        return_tensors="pt",
        **_template_settings(body),
    )
    for key, value in inputs.items():  # Llama 4's pixels come as bfloat16
        if torch.is_tensor(value) and value.is_floating_point():
            inputs[key] = value.float()
    return inputs


def _shown_tools(body: dict[str, Any]) -> list[dict[str, Any]] | None:
    """Return the tools that the model is told of: those that `tool_choice` lets it call."""
    choice = body.get("tool_choice")
    tools: list[dict[str, Any]] = body.get("tools", [])
    if choice == "none" or not tools:
        return None
    if not isinstance(choice, dict):
        return tools
    name = choice["function"]["name"]
    return [tool for tool in tools if tool["function"]["name"] == name]


def _template_settings(body: dict[str, Any]) -> dict[str, Any]:
    """Return the template's variables. An effort turns thinking on, unless they say otherwise."""
    settings = {}
    effort = body.get("reasoning_effort")
    if effort is not None:
        settings = {"reasoning_effort": effort, "enable_thinking": effort != "none"}
    return settings | (body.get("chat_template_kwargs") or {})


def _with_parsed_arguments(message: dict[str, Any]) -> dict[str, Any]:
    """Return a message whose calls have their arguments as templates take them, and not as text."""
    if "tool_calls" not in message:
        return message
    calls = []
    for call in message["tool_calls"]:
        arguments = json.loads(call["function"]["arguments"])
        calls.append(call | {"function": call["function"] | {"arguments": arguments}})
    return message | {"tool_calls": calls}


def _with_decoded_parts(message: dict[str, Any]) -> dict[str, Any]:
    """Return a message in the form that a processor of images takes."""
    content = message["content"] or ""
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    parts = []
    for part in content:
        if part["type"] == "image_url":
            data = base64.b64decode(part["image_url"]["url"].partition(",")[2])
            part = {"type": "image", "image": Image.open(io.BytesIO(data)).convert("RGB")}
        parts.append(part)
    return message | {"content": parts}
