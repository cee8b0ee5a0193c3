"""Writes a condition in its plainest form, so that two ways to say one thing compare equal."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from graphgate.change.evidence import parts
from graphgate.change.evidence.parts import Operator, Part

_OPPOSITES: dict[type, ast.cmpop] = {ast.IsNot: ast.Is(), ast.NotEq: ast.Eq(), ast.NotIn: ast.In()}
_DUALS = {"and": "or", "or": "and", None: None}


@dataclass(frozen=True)
class Fact:
    """A condition with no `and`, `or`, `not`, `!=`, `>`, `>=`, `<=` or `bool()`."""

    text: str
    is_negated: bool
    operator: Operator | None
    decides: str  # the first line of what is run if its whole test is true
    ordered: tuple[str, ...]  # of a `<`: its two sides

    def is_kept_as(self, other: "Fact") -> bool:
        """Say whether a fact with the same text does the same on the other side of a change."""
        operator: str | None = self.operator
        if self.is_negated != other.is_negated:
            if self.decides == other.decides:  # it was negated, and its branches were not swapped
                return False
            operator = _DUALS[operator]
        return not operator or not other.operator or operator == other.operator


def of_test(test: Part, decides: str) -> Iterator[Fact]:
    """Yield the facts that a test is made of."""
    for part in parts.of_test(test, with_inner=False):
        if part.role != "condition":
            continue
        plainer = _plainer(part.node)
        if plainer:
            yield from of_test(Part("condition", plainer, part.is_negated, part.operator), decides)
        else:
            yield _fact(part, decides)


def _plainer(node: ast.expr) -> ast.expr | None:
    """Return the same condition in plainer terms, if there are any."""
    match node:
        case ast.Call(ast.Name("bool" | "len"), [inner]):
            return inner
        case ast.Compare(ast.Call(ast.Name("len"), [inner]), [op], [ast.Constant(0)]):
            if isinstance(op, ast.Gt | ast.NotEq):
                return inner
            return ast.UnaryOp(ast.Not(), inner) if isinstance(op, ast.Eq) else None
        case ast.Compare(left, [ast.NotIn()], [right]):
            return ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.In()], [right]))
        case ast.Compare(left, [ast.In()], [ast.Tuple(each) | ast.List(each) | ast.Set(each)]):
            return _any_of([ast.Compare(left, [ast.Eq()], [member]) for member in each])
        case ast.Call(ast.Name("isinstance") as called, [value, ast.Tuple(kinds)]):
            return _any_of([ast.Call(called, [value, kind], []) for kind in kinds])
    return None


def _any_of(conditions: list[ast.expr]) -> ast.expr | None:
    if len(conditions) > 1:
        return ast.BoolOp(ast.Or(), conditions)
    return conditions[0] if conditions else None


def _fact(part: Part, decides: str) -> Fact:
    """Write one condition, with the two sides of a comparison in a fixed order."""
    node = part.node
    is_negated = part.is_negated
    ordered: tuple[str, ...] = ()
    match node:
        case ast.Compare(left, [ast.Lt() | ast.GtE() | ast.Gt() | ast.LtE() as op], [right]):
            sides = [left, right] if isinstance(op, ast.Lt | ast.GtE) else [right, left]
            is_negated ^= isinstance(op, ast.GtE | ast.LtE)
            ordered = tuple(ast.unparse(side) for side in sides)
            node = ast.Compare(sides[0], [ast.Lt()], [sides[1]])
        case ast.Compare(left, [op], [right]):
            is_negated ^= type(op) in _OPPOSITES
            op = _OPPOSITES.get(type(op), op)
            sides = [left, right]
            if not isinstance(op, ast.In):
                sides.sort(key=ast.unparse)
            node = ast.Compare(sides[0], [op], [sides[1]])
    return Fact(ast.unparse(node), is_negated, part.operator, decides, ordered)


def as_conditional(node: ast.AST) -> ast.IfExp | None:
    """Return a lookup that has a default as the conditional expression that it stands for."""
    match node:
        case ast.Call(ast.Attribute(table, "get"), [key, *default]):
            test: ast.expr = ast.Compare(key, [ast.In()], [table])
            otherwise = default[0] if default else ast.Constant(None)
            return ast.IfExp(test, ast.Subscript(table, key, ast.Load()), otherwise)
        case ast.Call(ast.Name("getattr"), [holder, ast.Constant(str(name)) as key, otherwise]):
            test = ast.Call(ast.Name("hasattr", ast.Load()), [holder, key], [])
            return ast.IfExp(test, ast.Attribute(holder, name, ast.Load()), otherwise)
    return None
