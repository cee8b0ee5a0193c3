"""Tells graphgate's recorder which lines of a kernel run, though Python does not run them.

The compiler is made to leave a mark in the IR for each line. When a program reaches a mark, the
recorder is given that line of the kernel's function.
"""

import functools
import json
import os
import sys
from pathlib import Path
from types import CodeType, FunctionType

from graphgate.change.source import WAS_FALSE
from graphgate_cpu.interpreter import digests

_PREFIX = "graphgate line "
_CODES: list[CodeType] = []  # a mark names its function by its place here


@functools.cache
def _lines_of(function: FunctionType) -> dict[int, int]:
    """Return the lines on which a function has code, each with the number of that function."""
    code = function.__code__
    _CODES.append(code)
    return {line: len(_CODES) - 1 for _, _, line in code.co_lines() if line}


def mark(function: FunctionType, line: int, *, was_false: bool = False) -> str | None:
    """Return the text that marks a line, if Python would have code on that line."""
    number = _lines_of(function).get(line)
    if number is None:
        return None
    return f"{_PREFIX}{number} {line + WAS_FALSE * was_false}"


@functools.cache
def note(text: str) -> None:
    """Record the line of a mark. Any other text is one that the kernel itself prints."""
    recorder = sys.modules.get("graphgate_lines")  # a server with a chosen build has it
    if recorder and text.startswith(_PREFIX):
        number, line = map(int, text.removeprefix(_PREFIX).split())
        recorder.note_in_a_kernel(_CODES[number], line)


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
