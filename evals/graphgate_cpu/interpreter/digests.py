"""The digest of a Triton kernel: of its statements, and of all that they reach.

Comments, docstrings and layout do not count.
"""

import ast
import hashlib
import inspect
import textwrap
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

_LIBRARIES = ("triton", "torch", "math", "builtins")  # their parts are known by name
_ABSENT = object()


def of(kernel: FunctionType) -> str:
    """Return the digest of a kernel's Python function."""
    text = "\n".join(reached(kernel).values())
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def reached(kernel: FunctionType) -> dict[FunctionType, str]:
    """Return a kernel and the helpers that it reaches, each with the text that stands for it."""
    texts: dict[FunctionType, str] = {}
    waiting = [kernel]
    while waiting:
        function = waiting.pop()
        if function in texts:
            continue
        definition = _definition(function)
        lines = [ast.unparse(definition)]
        for name, value in sorted(dict(_outer_values(function, definition)).items()):
            helper = python_function(value)
            if helper is not None and not _is_a_librarys(helper.__module__):
                waiting.append(helper)
            lines.append(f"{name} = {_described(value)}")
        texts[function] = "\n".join(lines)
    return texts


def python_function(value: Any) -> FunctionType | None:
    """Return the function that lies under Triton's decorators, if the value is or has one."""
    while not isinstance(value, ModuleType) and hasattr(value, "fn"):
        value = value.fn
    return value if isinstance(value, FunctionType) else None


def _is_a_librarys(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES


def _definition(function: FunctionType) -> Any:
    """Parse a function, and drop its docstring."""
    lines, _ = inspect.getsourcelines(function)
    definition: Any = ast.parse(textwrap.dedent("".join(lines))).body[0]
    if ast.get_docstring(definition) is not None:
        del definition.body[0]
    return definition


def _outer_values(function: FunctionType, definition: Any) -> Iterator[tuple[str, Any]]:
    """Yield each name that a function may take from outside, with its value."""
    scope = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    for parameter in inspect.signature(function).parameters:
        scope.pop(parameter, None)
    for statement in definition.body:
        for node in ast.walk(statement):
            value = _value(node, scope)
            if value is not _ABSENT:
                yield ast.unparse(node), value


def _value(node: ast.AST, scope: dict[str, Any]) -> Any:
    """Look up a name, or an attribute of a module that is no library's."""
    if isinstance(node, ast.Name):
        return scope.get(node.id, _ABSENT)
    if isinstance(node, ast.Attribute):
        owner = _value(node.value, scope)
        if isinstance(owner, ModuleType) and not _is_a_librarys(owner.__name__):
            return getattr(owner, node.attr, _ABSENT)
    return _ABSENT


def _described(value: Any) -> str:
    """Describe a value. One that prints its address never gives the same digest twice."""
    if isinstance(value, ModuleType):
        return value.__name__
    function = python_function(value)
    if function is not None:
        return function.__name__
    return repr(value)
