"""Splits a statement into the parts that can go more than one way, or hold more than one value."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from graphgate.change.evidence.demands import Span

Operator = Literal["and", "or"]
_BLOCKS = ("body", "orelse", "handlers", "finalbody", "cases")
_NEVER_RUN = ("annotation", "returns", "type_params", "args")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)


@dataclass(frozen=True)
class Part:
    """An expression, and what it does in its statement."""

    # A `condition` has no `and` or `or`, and a `compound` has. A `branch` may not be evaluated.
    role: Literal["condition", "compound", "branch", "value"]
    node: ast.expr
    is_negated: bool = False  # it stands under an odd number of `not`s
    operator: Operator | None = None  # that joins it to others, once the `not`s are multiplied out
    decides: ast.AST | None = None  # the first thing that is run if its whole test is true
    decided_by: ast.expr | None = None  # of a branch: the test or the loop that leads to it
    is_tested: bool = True  # Python asks for its truth. A comparison alone may give a mask
    is_handed_on: bool = False  # a value that is assigned, passed or returned just as it is


def span_of(node: ast.expr | ast.stmt) -> Span:
    """Return where some code starts and ends."""
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def of_statement(statement: ast.stmt) -> Iterator[Part]:
    """Yield the parts of a statement, without those of the blocks under it."""
    if isinstance(statement, ast.If | ast.While):
        yield from of_test(Part("compound", statement.test, decides=statement.body[0]))
        return
    for case in getattr(statement, "cases", ()):
        if case.guard:
            yield from of_test(Part("compound", case.guard, decides=case.body[0]))
    if isinstance(statement, ast.Assert):  # only one of its ways goes on
        return
    for field, value in ast.iter_fields(statement):
        if field in _BLOCKS or field in _NEVER_RUN:
            continue
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST):
                is_handed_on = field == "value" and not isinstance(statement, ast.AugAssign)
                yield from _of_value(child, is_handed_on)


def of_test(test: Part, *, with_inner: bool = True) -> Iterator[Part]:
    """Yield the conditions in a test, and with `with_inner` the parts inside those."""
    node = test.node
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        operand = replace(test, node=node.operand, is_negated=not test.is_negated)
        yield from of_test(operand, with_inner=with_inner)
    elif isinstance(node, ast.BoolOp):
        if test.role == "compound":
            yield test
        operator = _operator(node, test.is_negated)
        for value in node.values:
            operand = replace(test, role="condition", node=value, operator=operator)
            yield from of_test(operand, with_inner=with_inner)
    elif not isinstance(node, ast.Constant):
        yield replace(test, role="condition")
        if with_inner and isinstance(node, ast.IfExp):
            yield from _of_value(node)
        elif with_inner:
            yield from _inside(node)


def _operator(node: ast.BoolOp, is_negated: bool) -> Operator:
    if isinstance(node.op, ast.And) != is_negated:
        return "and"
    return "or"


def _of_value(node: ast.AST, is_handed_on: bool = False) -> Iterator[Part]:
    """Yield the parts of an expression whose value is used, and not only its truth."""
    match node:
        case ast.IfExp(test, body, orelse):
            yield from of_test(Part("compound", test, decides=body))
            yield from _of_branch(Part("branch", body, decided_by=test), is_handed_on)
            otherwise = Part("branch", orelse, is_negated=True, decided_by=test)
            yield from _of_branch(otherwise, is_handed_on)
        case ast.BoolOp(values=[*tested, last]):
            operator = _operator(node, is_negated=False)
            for operand in tested:
                yield from of_test(Part("condition", operand, operator=operator))
            yield Part("branch", last, operator=operator)
            for part in _of_value(last, is_handed_on):
                is_last = part.role == "condition" and not part.operator
                yield replace(part, operator=operator) if is_last else part
        case ast.UnaryOp(ast.Not()):
            yield from of_test(Part("compound", node))
        case ast.Compare():
            yield Part("condition", node, is_tested=False)
            yield from _inside(node)
        case ast.Lambda(body=body):
            yield from _of_branch(Part("branch", body))
        case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
            yield Part("value", node, is_handed_on=is_handed_on)
            yield from _inside(node)
        case ast.Call(ast.Name("getattr"), [_, ast.Constant(), *default]):
            yield Part("value", node, is_handed_on=is_handed_on)
            for inner in default:
                yield from _of_value(inner)
        case _ if isinstance(node, _COMPREHENSIONS):
            yield from _of_comprehension(node)
        case _:
            yield from _inside(node, is_handed_on)


def _of_branch(branch: Part, is_handed_on: bool = False) -> Iterator[Part]:
    yield branch
    yield from _of_value(branch.node, is_handed_on)


def _of_comprehension(
    node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp,
) -> Iterator[Part]:
    """Yield the parts of a comprehension. What it makes is a branch, as its loop may be empty."""
    made = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
    for loop in node.generators:
        yield from _of_value(loop.iter)
        for test in loop.ifs:
            yield from of_test(Part("compound", test, decides=made[0]))
    for element in made:
        yield from _of_branch(Part("branch", element, decided_by=node.generators[-1].iter))


def _inside(node: ast.AST, is_handed_on: bool = False) -> Iterator[Part]:
    """Yield the parts within a node. What is called, or has an attribute taken, is no value."""
    for child in ast.iter_child_nodes(node):
        is_called = isinstance(node, ast.Call) and child is node.func
        is_a_name = isinstance(child, ast.Name | ast.Attribute)
        if is_a_name and (is_called or isinstance(node, ast.Attribute)):
            yield from _inside(child)
        else:
            holds_it = is_handed_on and isinstance(node, ast.Tuple | ast.Dict)
            yield from _of_value(child, holds_it or isinstance(node, ast.Call | ast.keyword))


def headings(statement: ast.stmt) -> Iterator[ast.AST]:
    """Yield every node of a statement, but for those of the blocks under it."""
    waiting: list[ast.AST] = [statement]
    while waiting:
        node = waiting.pop()
        yield node
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                waiting.append(child)


def name_in(node: ast.AST) -> str:
    """Return the last name of a variable, an attribute or a `getattr`. Other code has none."""
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_]):
            return name
    return ""
