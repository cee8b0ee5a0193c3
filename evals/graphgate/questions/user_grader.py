"""`grader: FILE.py:FUNCTION`. Only the grader's process ever imports the file."""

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
    """The file and the function, if it names them."""
    file, _, function = grader.rpartition(":")
    return (file, function) if file.endswith(".py") and function.isidentifier() else None


def identity(grader: str) -> str:
    """The same wherever the file lies, and another once it is edited."""
    named = parts(grader)
    return f"{files.digest([Path(named[0])])}:{named[1]}" if named else grader


@functools.cache
def function(file: str, name: str) -> Callable[[str, Any], Any]:
    sys.path.insert(0, str(Path(file).parent))
    spec = importlib.util.spec_from_file_location(f"grader_{files.digest_of(file)}", file)
    assert spec
    assert spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    if not callable(grade := getattr(module, name, None)):
        raise LookupError(f"{Path(file).name} has no function `{name}`")
    try:
        inspect.signature(grade).bind("reply", "answer")
    except TypeError:
        raise TypeError(f"`{name}` must take two arguments, the reply and the answer") from None
    return grade  # type: ignore[no-any-return]


def is_right(file: str, name: str, reply: str, expected: str) -> bool:
    """A text such as "no", or a function that forgot to return, must not count as a grade."""
    verdict = function(file, name)(reply, json.loads(expected))
    if verdict not in (True, False):
        raise TypeError(f"`{name}` returned {verdict!r:.40}, and must return True or False")
    return bool(verdict)
