"""The ways to mutate a function. Each yields all the mutations of its kind."""

import ast
import io
import re
import tokenize
from collections.abc import Callable, Iterator

from edits import Replacement
from functions import Function, is_docstring

Place = tuple[int, int]  # a line of the file, and a column in characters

_PAIRS = {
    "+": "-",
    "+=": "-=",
    "==": "!=",
    "<": "<=",
    ">": ">=",
    "and": "or",
    "True": "False",
    "0": "1",
    "min": "max",
}
_SWAPS = _PAIRS | {new: old for old, new in _PAIRS.items()} | {"2": "3", "//": "*"}
_DELETABLE = (
    ast.Assign,
    ast.AugAssign,
    ast.AnnAssign,
    ast.Expr,
    ast.Return,
    ast.Continue,
    ast.Break,
)


def swap_a_token(function: Function) -> Iterator[Replacement]:
    """Swap an operator, a small number, a truth value, or `min` and `max`."""
    body_start, _ = _span(function, function.node.body[0])
    for token in tokenize.generate_tokens(io.StringIO(function.text).readline):
        line = function.line + token.start[0] - 1
        start = (line, token.start[1])
        if token.string in _SWAPS and start >= body_start:
            yield _replacing(function, start, (line, token.end[1]), _SWAPS[token.string])


def delete_a_statement(function: Function) -> Iterator[Replacement]:
    """Delete an assignment, a call or a jump. If its block has no other, it becomes `pass`."""
    for parent in (function.node, *_nodes(function)):
        for _, block in ast.iter_fields(parent):
            if not isinstance(block, list):
                continue
            for statement in block:
                if isinstance(statement, _DELETABLE) and not is_docstring(statement):
                    filler = "pass" if len(block) == 1 else ""
                    yield _replacing(function, *_span(function, statement), filler)


def drop_an_operand(function: Function) -> Iterator[Replacement]:
    """Drop one part of an `and` or an `or`."""
    for node in _nodes(function):
        if not isinstance(node, ast.BoolOp):
            continue
        for dropped in node.values:
            kept = [value for value in node.values if value is not dropped]
            shorter = ast.unparse(ast.BoolOp(node.op, kept))
            yield _replacing(function, *_span(function, node), f"({shorter})")


def negate_a_condition(function: Function) -> Iterator[Replacement]:
    """Negate the test of an `if`, a `while` or a conditional expression."""
    for node in _nodes(function):
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            negated = ast.unparse(ast.UnaryOp(ast.Not(), node.test))
            yield _replacing(function, *_span(function, node.test), negated)


def drop_a_keyword(function: Function) -> Iterator[Replacement]:
    """Drop one keyword argument of a call, with its comma."""
    for node in _nodes(function):
        if isinstance(node, ast.keyword) and node.arg:
            start, (line, column) = _span(function, node)
            comma = re.match(", ?", _line(function, line)[column:])
            if comma:
                column += comma.end()
            yield _replacing(function, start, (line, column), "")


KINDS: dict[str, Callable[[Function], Iterator[Replacement]]] = {
    "swap": swap_a_token,
    "delete": delete_a_statement,
    "operand": drop_an_operand,
    "negate": negate_a_condition,
    "keyword": drop_a_keyword,
}


def _nodes(function: Function) -> Iterator[ast.AST]:
    """Yield the nodes of a function's body, but for those in f-strings, whose places are wrong."""
    waiting: list[ast.AST] = list(function.node.body)
    while waiting:
        node = waiting.pop(0)
        yield node
        if not isinstance(node, ast.JoinedStr):
            waiting += ast.iter_child_nodes(node)


def _line(function: Function, number: int) -> str:
    """Return the function's line that has this number in its file."""
    return function.text.split("\n")[number - function.line]


def _span(function: Function, node: ast.stmt | ast.expr | ast.keyword) -> tuple[Place, Place]:
    """Return where a node starts and ends. Its own columns count bytes."""
    assert node.end_lineno
    before_start = _line(function, node.lineno).encode()[: node.col_offset]
    before_end = _line(function, node.end_lineno).encode()[: node.end_col_offset]
    return (node.lineno, len(before_start.decode())), (node.end_lineno, len(before_end.decode()))


def _replacing(function: Function, start: Place, end: Place, text: str) -> Replacement:
    """Make the replacement of all between two places. A line that is left blank goes too."""
    first_line, first_column = start
    last_line, last_column = end
    lines = [_line(function, number) + "\n" for number in range(first_line, last_line + 1)]
    new = lines[0][:first_column] + text + lines[-1][last_column:]
    if new.isspace():
        new = ""
    return Replacement(function.file, "".join(lines), new, first_line)
