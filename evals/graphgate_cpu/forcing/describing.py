"""Asks each entry of SGLang's two registries of parsers what it knows of its own format."""

import ast
import contextlib
import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sglang.srt.entrypoints.openai.protocol import Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser
from xgrammar import builtin_structural_tag

from graphgate.engine.forcing import NAME, Detector, Registries

_TOOL = {
    "type": "function",
    "function": {"name": NAME, "strict": True, "parameters": {"type": "object", "properties": {}}},
}
_MAY_HOLD_A_MARKER = re.compile(r"[<\[]|[^\x00-\x7f]")


def registries(tokenizer: Any) -> Registries:
    """Describe every parser. One that can't be built is listed with the reason."""
    described = Registries(reasoning={}, tool_calls={}, structural_tags=list(_known_tags()))
    for name, kind in ReasoningParser.DetectorMap.items():
        description = _of_class(kind)
        described.reasoning[name] = description
        with _noting_errors(description):
            _add_strings(description, ReasoningParser(name, tokenizer=tokenizer).detector)
    tools = [Tool.model_validate(_TOOL)]
    for name, kind in FunctionCallParser.ToolCallParserEnum.items():
        description = _of_class(kind)
        described.tool_calls[name] = description
        with _noting_errors(description):
            detector = FunctionCallParser(tools, name, tokenizer=tokenizer).detector
            _add_strings(description, detector)
            _add_grammars(description, detector, tools)
    return described


@contextlib.contextmanager
def _noting_errors(description: Detector) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        description.error = f"{type(error).__name__}: {error}"


def _known_tags() -> Iterator[dict[str, Any]]:
    """Yield the formats of tool calls that xgrammar has, as many detectors share one unawares."""
    for model in builtin_structural_tag._structural_tag_registry:
        with contextlib.suppress(ValueError):
            tag = builtin_structural_tag.get_model_structural_tag(
                model, tools=[_TOOL], tool_choice="required", reasoning=False
            )
            yield tag.model_dump()["format"]


def _add_grammars(description: Detector, detector: Any, tools: list[Any]) -> None:
    """Add the two ways in which a detector may state its format. Each raises where it has none."""
    with contextlib.suppress(Exception):
        tag = detector.get_structural_tag(tools=tools, tool_choice="required")
        description.structural_tag = tag.model_dump()["format"]
    with contextlib.suppress(Exception):
        structure = detector.structure_info()(NAME)
        description.structure = (structure.begin, structure.end)


def _of_class(kind: type) -> Detector:
    code = "".join(ast.dump(node) for node in _code_of(kind))
    return Detector(class_name=kind.__name__, source=hashlib.sha256(code.encode()).hexdigest()[:12])


@functools.cache
def _statements(module: str) -> list[ast.stmt]:
    return ast.parse(Path(inspect.getfile(sys.modules[module])).read_bytes()).body


def _code_of(kind: type) -> list[ast.stmt]:
    """Return a class's module, or only the class if its module holds a whole registry."""
    statements = _statements(kind.__module__)
    if kind.__module__ != ReasoningParser.__module__:
        return statements
    return [node for node in statements if getattr(node, "name", "") == kind.__name__]


def _add_strings(description: Detector, detector: Any) -> None:
    """Add the strings that a detector holds, and those that its code spells out or names."""
    values = list(vars(detector).values())
    for name, value in inspect.getmembers_static(detector):
        if isinstance(value, str) and value and not name.startswith("__"):
            description.tokens[name] = value
    for kind in type(detector).__mro__:
        if kind.__name__.startswith("Base") or not kind.__module__.startswith("sglang."):
            break
        module_names = vars(sys.modules[kind.__module__])
        for node in ast.walk(ast.Module(_code_of(kind), [])):
            if isinstance(node, ast.Constant):
                values.append(node.value)
            elif isinstance(node, ast.Name):
                values.append(module_names.get(node.id))
    strings = dict.fromkeys(_strings_in(values))
    description.strings = [text for text in strings if _MAY_HOLD_A_MARKER.search(text)]


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, re.Pattern):
        yield str(value.pattern).replace("\\|", "|")
    elif isinstance(value, dict):
        yield from _strings_in([*value, *value.values()])
    elif isinstance(value, set | frozenset):
        yield from sorted(_strings_in(list(value)))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _strings_in(item)
