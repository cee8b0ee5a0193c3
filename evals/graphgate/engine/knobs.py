"""Reads from a build's source what a user can set: its flags, variables and fields of a request."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Kind = Literal["flag", "variable", "config", "field"]

_FLAGS = ("srt/server_args.py", "srt/arg_groups/fields/*.py")
_VARIABLES = "srt/environ.py"
_REQUESTS = {
    "srt/entrypoints/openai/protocol.py": ("ChatCompletionRequest", "CompletionRequest"),
    "srt/managers/io_struct.py": ("GenerateReqInput",),
    "srt/sampling/sampling_params.py": ("SamplingParams",),
}
_TYPES: dict[str, type] = {"bool": bool, "int": int, "float": float, "str": str}


@dataclass(frozen=True)
class Knob:
    """One setting that may decide whether a line runs."""

    kind: Kind
    name: str  # as SGLang's code spells it
    default: object = None
    of_type: type | None = None  # None is for a list, a mapping and the like
    choices: tuple[str, ...] = ()


def in_package(package: Path) -> dict[str, Knob]:
    """Return a build's knobs by name. Where a flag and a field share one, the flag has it."""
    knobs = {}
    for file, classes in _REQUESTS.items():
        for name, statement in _members(package, file):
            if name in classes and isinstance(statement, ast.AnnAssign):
                knob = _annotated("field", statement)
                knobs[knob.name] = knob
    for _, statement in _members(package, _VARIABLES):
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name(kind), [default, *_])):
                of_type = _first_type(kind.lower().removeprefix("env").removesuffix("withalias"))
                knobs[name] = Knob("variable", name, _value_of(default), of_type)
    for pattern in _FLAGS:
        for _, statement in _members(package, pattern):
            if isinstance(statement, ast.AnnAssign) and "no_cli" not in ast.unparse(statement):
                knob = _annotated("flag", statement)
                knobs[knob.name] = knob
    return knobs


def _members(package: Path, pattern: str) -> Iterator[tuple[str, ast.stmt]]:
    """Yield each statement of each class in some files, with the class's name."""
    for file in sorted(package.glob(pattern)):
        for node in ast.parse(file.read_bytes()).body:
            if isinstance(node, ast.ClassDef):
                for statement in node.body:
                    yield node.name, statement


def _annotated(kind: Kind, member: ast.AnnAssign) -> Knob:
    """Read a member such as `name: A[Optional[int], Arg(choices=[...])] = None`."""
    annotation = member.annotation
    match annotation:
        case ast.Subscript(ast.Name("A" | "Annotated"), ast.Tuple([plain, *_])):
            annotation = plain
    choices: list[object] = []
    for node in ast.walk(member.annotation):
        match node:
            case ast.keyword("choices", ast.List(elts) | ast.Tuple(elts)):
                choices += map(_value_of, elts)
            case ast.Subscript(ast.Name("Literal"), ast.Tuple(elts)):
                choices += map(_value_of, elts)
    of_type = str if choices else _first_type(ast.unparse(annotation))
    texts = tuple(choice for choice in choices if isinstance(choice, str))
    return Knob(kind, ast.unparse(member.target), _value_of(member.value), of_type, texts)


def _first_type(annotation: str) -> type | None:
    """Return the first plain type in an annotation that is not that of a list's items."""
    without_lists = re.sub(r"(?i)\b(list|dict|tuple|set)\[.*?\]", "", annotation)
    for word in re.findall(r"\w+", without_lists):
        if word in _TYPES:
            return _TYPES[word]
    return None


def _value_of(node: ast.expr | None) -> object:
    """Return a constant's value. Any other default counts as unset."""
    match node:
        case ast.Constant(value):
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)):
            return -value
    return None
