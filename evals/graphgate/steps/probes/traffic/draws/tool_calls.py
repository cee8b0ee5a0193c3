"""Requests whose replies must call a tool."""

import random
from dataclasses import replace

from graphgate.engine.replies import Body
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import constrained, shapes, toolbox
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.steps.probes.traffic.shapes import Schema
from graphgate.store.result import Finding, finding

_NAMED = "wash"
_CAPS = (64, 128)
_MOST_CALLS = 9  # more than fit the cap
_SHOWN_CHARACTERS = 80


def _required(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return _with_choice(rng, sizes, ask, "required")


def _named(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Name a tool. Only a plain twin is offered another one too.

    Some of SGLang's parsers let a model call any tool that is offered, and no suite can declare
    that as a known gap.
    """
    ask = _with_choice(rng, sizes, ask, {"type": "function", "function": {"name": _NAMED}})
    if sizes.chat.is_plain_twin:
        return ask
    named = [tool for tool in ask.fields["tools"] if tool["function"]["name"] == _NAMED]
    return ask.with_fields(tools=named)


def _with_choice(rng: random.Random, sizes: Sizes, ask: Ask, choice: str | Body) -> Ask:
    return constrained.request(
        replace(ask, streams=False),  # a stream shows a call that is cut off
        sizes,
        toolbox.QUESTION,
        _CAPS,
        tools=toolbox.tools(rng, are_strict=True),
        tool_choice=choice,
        parallel_tool_calls=False,
    )


def _rule(reply: ProbeReply, limits: Limits) -> Finding | None:
    """Fail a call that the request does not allow, and a finished reply that has none."""
    schemas = _allowed(reply.fields)
    if schemas is None:
        return None
    is_finished = constrained.is_finished(reply, reply.finish_reason)
    for name, arguments in reply.tool_calls:
        if name not in schemas:
            return finding(
                "fail", "other_tool_called", case=reply.case, name=name, allowed=list(schemas)
            )
        if not _keep_to(schemas[name], arguments.strip(), is_finished=is_finished):
            said = repr(arguments[:_SHOWN_CHARACTERS])
            return finding("fail", "unfit_arguments", case=reply.case, name=name, said=said)
    if is_finished and _must_call(reply.fields) and not _has_a_call(reply):
        return finding(
            "fail", "no_tool_called", case=reply.case, said=repr(reply.text[:_SHOWN_CHARACTERS])
        )
    return None


def _keep_to(schema: Schema, arguments: str, *, is_finished: bool) -> bool:
    """Say whether arguments fit. A parser may close those of a call that is cut off."""
    if is_finished:
        return shapes.fits(shapes.of_schema(schema), arguments)
    return shapes.could_fit(shapes.of_schema(schema), arguments.rstrip('"}'))


def _allowed(fields: Body) -> dict[str, Schema] | None:
    """Return the schema of each tool that may be called, or None if the model is free to choose."""
    if fields.get("tool_choice") == "none":
        return {}
    if not _must_call(fields):
        return None
    schemas = {}
    for tool in fields["tools"]:
        function = tool["function"]
        choice = fields["tool_choice"]
        if choice == "required" or choice["function"]["name"] == function["name"]:
            schemas[function["name"]] = function["parameters"]
    return schemas


def _must_call(fields: Body) -> bool:
    return "tools" in fields and fields.get("tool_choice", "auto") not in ("auto", "none")


def _has_a_call(reply: ProbeReply) -> bool:
    """Say whether a reply has the call that it must. With no parser, SGLang leaves it as JSON."""
    if not _must_call(reply.fields):
        return False
    if reply.tool_calls:
        return True
    calls = []
    for name, schema in (_allowed(reply.fields) or {}).items():
        calls.append(shapes.object_of(name={"enum": [name]}, parameters=schema))
    listed = {"type": "array", "items": {"anyOf": calls}, "minItems": 1, "maxItems": _MOST_CALLS}
    is_json = shapes.fits(shapes.of_schema(listed), reply.text.strip())
    return is_json and reply.finish_reason == "stop"


DRAW = Draw(
    "`tool_choice`",
    (_required, _named),
    applies=lambda sizes: sizes.chat.takes_tools and sizes.chat.takes_grammars,
    rule=_rule,
    is_seen=_has_a_call,
)
