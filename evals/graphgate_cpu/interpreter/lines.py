"""Shows a tracer of Python which lines of a kernel run, though Python does not run them.

The compiler is made to leave a mark in the IR for each line. When a program reaches a mark, an
empty function is called that has the kernel's file and first line, and its body on that line. So
a kernel is recorded exactly as a function of Python's is.
"""

import ast
import functools
import json
import os
from pathlib import Path
from types import CodeType, FunctionType

from graphgate_cpu.interpreter import digests

_PREFIX = "graphgate line "
_CODES: list[CodeType] = []  # a mark names its function by its place here


@functools.cache
def _lines_of(function: FunctionType) -> dict[int, str]:
    code = function.__code__
    _CODES.append(code)
    return {line: f"{_PREFIX}{len(_CODES) - 1} {line}" for _, _, line in code.co_lines() if line}


def mark(function: FunctionType, line: int) -> str | None:
    """Return the text that marks a line, if Python would have code on that line."""
    return _lines_of(function).get(line)


@functools.cache
def note(text: str) -> None:
    """Let tracers see the line of a mark. Any other text is one that the kernel itself prints."""
    if not text.startswith(_PREFIX):
        return
    number, line = map(int, text.removeprefix(_PREFIX).split())
    code = _CODES[number]
    module = ast.parse(f"def {code.co_name}(): return")
    for node in ast.walk(module):
        if isinstance(node, ast.stmt):
            node.lineno = line if isinstance(node, ast.Return) else code.co_firstlineno
            node.end_lineno = line
    FunctionType(compile(module, code.co_filename, "exec").co_consts[0], {})()


@functools.cache
def wanted_marks() -> dict[str, list[int] | None]:
    """Return the marks that graphgate records in this server, by file. None is for every line."""
    try:
        orders = json.loads(Path(os.environ["GRAPHGATE_WATCH"]).read_bytes())
    except (KeyError, OSError):
        return {}
    return dict(orders["marks"])


def wanted_of(kernel: FunctionType) -> list[list[int] | None]:
    """Return what is recorded of a kernel and of each helper: some marks, or None for all."""
    wanted: list[list[int] | None] = []
    for function in digests.reached(kernel):
        for name, marks in wanted_marks().items():
            if not function.__code__.co_filename.endswith(f"/{name}"):
                continue
            if marks is None:
                wanted.append(None)
                continue
            inside = [mark for mark in marks if abs(mark) in _lines_of(function)]
            if inside:
                wanted.append(inside)
    return wanted
