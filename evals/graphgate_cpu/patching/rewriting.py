"""Gives one expression in a function another value, by compiling that function again.

The new code keeps its file and line numbers, so tracebacks and the record of lines stay true.
"""

import __future__

import ast
import functools
import itertools
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

_NUMBERS = itertools.count()


class FunctionSource:
    """A function's syntax tree, with the rewrites that it has had so far."""

    def __init__(self, function: FunctionType) -> None:
        self._function = function
        code = function.__code__
        # A method is compiled within its class, which `super()` and private names depend on.
        for statement in ast.parse(Path(code.co_filename).read_bytes()).body:
            definition = _definition_of(code, statement)
            if definition:
                self._statement = statement
                self._definition = definition
                return
        raise LookupError(f"{code.co_filename} does not define {code.co_qualname}")

    def has(self, expression: str) -> bool:
        """Say whether the function has this expression, however it is spaced or quoted."""
        wanted = _normalised(expression)
        return any(_is_same(node, wanted) for node in ast.walk(self._definition))

    def replace(self, expression: str, value: Any) -> None:
        """Make each occurrence of the expression come to this value."""
        name = f"_graphgate_value_{next(_NUMBERS)}"
        self._function.__globals__[name] = value
        _Replacer(_normalised(expression), name).visit(self._definition)

        old = self._function.__code__
        future = old.co_flags & __future__.annotations.compiler_flag
        module = ast.Module([self._statement], type_ignores=[])
        compiled = compile(module, old.co_filename, "exec", future, dont_inherit=True)
        for code in _codes_in(compiled):
            if (code.co_qualname, code.co_firstlineno) == (old.co_qualname, old.co_firstlineno):
                self._function.__code__ = code
                return
        raise LookupError(f"{old.co_qualname} was not compiled again")


@functools.cache
def source_of(function: FunctionType) -> FunctionSource:
    """Return the one FunctionSource of a function, so that its rewrites add up."""
    return FunctionSource(function)


class _Replacer(ast.NodeTransformer):
    """Puts a global name in the place of each occurrence of an expression."""

    def __init__(self, expression: ast.expr, name: str) -> None:
        self._expression = expression
        self._name = name

    def visit(self, node: ast.AST) -> ast.AST:
        if _is_same(node, self._expression):
            return ast.copy_location(ast.Name(self._name, ast.Load()), node)
        return self.generic_visit(node)


def _normalised(expression: str) -> ast.expr:
    return ast.parse(expression, mode="eval").body


def _is_same(node: ast.AST, expression: ast.expr) -> bool:
    return type(node) is type(expression) and ast.dump(node) == ast.dump(expression)


def _definition_of(code: CodeType, statement: ast.stmt) -> ast.AST | None:
    """Return the `def` in a statement that was compiled to this code."""
    if (statement.end_lineno or 0) < code.co_firstlineno:
        return None
    for node in ast.walk(statement):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first_line = min(part.lineno for part in (node, *node.decorator_list))
            if first_line == code.co_firstlineno:
                return node
    return None


def _codes_in(code: CodeType) -> list[CodeType]:
    """Return a code object, and all that are nested in it."""
    codes = [code]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            codes += _codes_in(constant)
    return codes
