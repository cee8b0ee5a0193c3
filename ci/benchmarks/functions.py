"""Finds the functions and methods of a Python file, for the benchmarks that draw some at random."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Function:
    """A function or a method, with its decorators and the functions that are inside it."""

    file: str
    name: str  # as Class.method
    node: Definition
    line: int
    text: str  # its whole lines


def functions_in(file: str, text: str) -> dict[str, list[Function]]:
    """Return a file's functions by name. Several may have one name, as a property's setter does."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(text)
    lines = text.split("\n")
    by_name = defaultdict(list)
    for name, node in _definitions(tree, ""):
        first = min(part.lineno for part in (node, *node.decorator_list))
        its_text = "\n".join(lines[first - 1 : node.end_lineno])
        by_name[name].append(Function(file, name, node, first, its_text))
    return dict(by_name)


def _definitions(parent: ast.AST, prefix: str) -> Iterator[tuple[str, Definition]]:
    """Yield each definition under a node that is not inside another function, with its name."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, Definition):
            yield prefix + node.name, node
        elif isinstance(node, ast.ClassDef):
            yield from _definitions(node, f"{prefix}{node.name}.")
        elif not isinstance(node, ast.expr):
            yield from _definitions(node, prefix)


def is_docstring(node: ast.AST) -> bool:
    """Say whether a node is a statement that is only a constant, and so does nothing."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def compiles(text: str) -> bool:
    """Say whether Python can compile a file."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "", "exec", dont_inherit=True)
    except SyntaxError:
        return False
    return True
