"""Loads and calls the function that an eval names with `grader: FILE.py:FUNCTION`.

Only the grader's process ever imports the file.
"""

import functools
import importlib.util
import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from graphgate.common import files

KIND = "function"


def parts(grader: str) -> tuple[str, str] | None:
    """Split a grader into its file and its function. Returns None for a built-in one."""
    file, _, function = grader.rpartition(":")
    if file.endswith(".py") and function.isidentifier():
        return file, function
    return None


def identity(grader: str) -> str:
    """Return a name for a grader that is the same wherever its file lies, until that is edited."""
    file_and_function = parts(grader)
    if not file_and_function:
        return grader
    file, name = file_and_function
    return f"{files.digest([Path(file)])}:{name}"


@functools.cache
def function(file: str, name: str) -> Callable[[str, Any], Any]:
    """Import the user's file, and return its function, which must take two arguments."""
    sys.path.insert(0, str(Path(file).parent))
    spec = importlib.util.spec_from_file_location(f"grader_{files.digest_of(file)}", file)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    grade = getattr(module, name, None)
    if not callable(grade):
        raise LookupError(f"{Path(file).name} has no function `{name}`")
    try:
        inspect.signature(grade).bind("reply", "answer")
    except TypeError:
        raise TypeError(f"`{name}` must take two arguments, the reply and the answer") from None
    return grade  # type: ignore[no-any-return]


def is_right(file: str, name: str, reply: str, expected: str) -> bool:
    """Grade a reply with the user's function. Raises TypeError unless that gives True or False.

    A text such as "no", or a function that forgot to return, must not count as a grade.
    """
    verdict = function(file, name)(reply, json.loads(expected))
    if verdict not in (True, False):
        raise TypeError(f"`{name}` returned {verdict!r:.40}, and must return True or False")
    return bool(verdict)
