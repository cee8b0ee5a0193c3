"""Tells which parts of one side of a change the other side has too, perhaps in other words.

`not a == b` is `a != b`, and a name that only one side defines stands for its definition. So a
condition that was only moved, turned round or given a name has not been altered.
"""

import ast
import copy
import itertools
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from graphgate.change import parts
from graphgate.change.parts import Operator, Part
from graphgate.change.reach.keys import function_name
from graphgate.change.source import Source
from graphgate.change.statements import Statement

_OPPOSITES: dict[type, ast.cmpop] = {ast.IsNot: ast.Is(), ast.NotEq: ast.Eq(), ast.NotIn: ast.In()}
_DUALS = {"and": "or", "or": "and", None: None}
_DEEPEST = 3  # definitions within definitions


@dataclass(frozen=True)
class _Fact:
    """A condition in its plainest form."""

    text: str
    is_negated: bool
    operator: Operator | None
    decides: str
    ordered: tuple[str, ...]  # of a `<`: its two sides

    def is_kept_as(self, other: "_Fact") -> bool:
        """Say whether a condition with the same text does the same on the other side."""
        operator: str | None = self.operator
        if self.is_negated != other.is_negated:
            if self.decides == other.decides:  # it was negated, and its branches were not swapped
                return False
            operator = _DUALS[operator]
        return not operator or not other.operator or operator == other.operator


class Wording:
    """The statements that a change wrote, or those that it took out, in all of its files."""

    def __init__(self, statements: list[ast.stmt], own_names: set[str]) -> None:
        """`own_names` are those in the statements that the other side lacks."""
        self._statements = statements
        self.definitions = {}  # of the names that only this side has
        for name, definition in _definitions(statements).items():
            if name.removesuffix("()") in own_names:
                self.definitions[name] = definition

    def has_condition(self, part: Part, its_side: "Wording") -> bool:
        """Say whether this side has a condition of the other side's, with the same effect."""
        return any(all(map(self._has_fact, facts)) for facts in its_side.readings(part))

    def _has_fact(self, fact: _Fact) -> bool:
        return any(fact.is_kept_as(other) for other in self._facts[fact.text])

    def has_edge_near(self, part: Part, its_side: "Wording") -> bool:
        """Say whether this side holds one side of a comparison against another limit."""
        fact = its_side.readings(part)[0][0]
        return not self._ordered.isdisjoint(fact.ordered)

    def has_branch(self, part: Part, its_side: "Wording") -> bool:
        """Say whether this side evaluates a branch of the other side's, in the same case."""
        return not self._branches.isdisjoint(its_side.keys_of_branch(part))

    def has_code(self, node: ast.AST, its_side: "Wording") -> bool:
        """Say whether this side has an expression or a simple statement of the other side's."""
        if hasattr(node, "body") and isinstance(node, ast.stmt):
            return False
        return not self._texts.isdisjoint(its_side.texts_of(node))

    def has_argument(self, keyword: ast.keyword, its_side: "Wording") -> bool:
        """Say whether this side passes the same value, under that keyword or by its place."""
        by_place = not self._by_place.isdisjoint(its_side.texts_of(keyword.value))
        return by_place or self.has_code(keyword, its_side)

    def has_name(self, node: ast.expr, its_side: "Wording") -> bool:
        """Say whether this side reads a name, or the other side defines it for some code."""
        return parts.name_in(node) in self._names or _key_of(node) in its_side.definitions

    def texts_of(self, node: ast.AST) -> set[str]:
        """Return some code as it is written, and with this side's own names spelt out."""
        if isinstance(node, ast.AnnAssign) and node.value:  # its type decides nothing here
            node = ast.Assign([node.target], node.value, lineno=0)
        return set(map(ast.unparse, self._spellings(node)))

    def readings(self, part: Part) -> list[list[_Fact]]:
        """Return the facts that a condition is made of, as written and with its names spelt out."""
        decides = ast.unparse(part.decides).partition("\n")[0] if part.decides else ""
        readings = []
        for node in self._spellings(part.node):
            facts = []
            test = Part("condition", node, part.is_negated, part.operator)
            for inner in parts.of_test(test):
                if inner.role == "condition":
                    facts.append(_fact(inner, decides))
            if facts:
                readings.append(facts)
        return readings

    def keys_of_branch(self, part: Part) -> set[tuple[str, ...]]:
        """Return a branch's text, with the case in which it is evaluated."""
        cases: set[tuple[str, ...]] = {("",)}
        if part.decided_by:
            cases = set()
            for facts in self.readings(Part("condition", part.decided_by, part.is_negated)):
                cases.add(tuple(f"{fact.is_negated} {fact.text}" for fact in facts))
        keys: set[tuple[str, ...]] = set()
        for text in self.texts_of(part.node):
            keys.update((text, *case) for case in cases)
        if part.operator:  # the end of an `and`, which may once have been a part of a test
            for facts in self.readings(part):
                keys.update((fact.text, "joined") for fact in facts)
        return keys

    def _spellings(self, node: Any) -> list[Any]:
        """Return some code, and the same with this side's own names spelt out, step by step."""
        spellings = [node]
        while len(spellings) <= _DEEPEST and self._has_own_name(spellings[-1]):
            spellings.append(_SpellOut(self.definitions).visit(copy.deepcopy(spellings[-1])))
        return spellings

    def _has_own_name(self, node: ast.AST) -> bool:
        return any(_key_of(inner) in self.definitions for inner in ast.walk(node))

    @cached_property
    def _parts(self) -> list[Part]:
        all_parts: list[Part] = []
        for statement in self._statements:
            all_parts += parts.of_statement(statement)
        return all_parts

    @cached_property
    def _facts(self) -> dict[str, list[_Fact]]:
        by_text = defaultdict(list)
        for part in self._parts:
            is_joined = part.role == "branch" and part.operator
            if part.role == "condition" or is_joined:
                for facts in self.readings(part):
                    for fact in facts:
                        by_text[fact.text].append(fact)
        return by_text

    @cached_property
    def _ordered(self) -> set[str]:
        """What is compared by size, other than plain numbers."""
        sides: set[str] = set()
        for facts in list(self._facts.values()):
            for fact in facts:
                sides.update(side for side in fact.ordered if not side.isdigit())
        return sides

    @cached_property
    def _branches(self) -> set[tuple[str, ...]]:
        keys: set[tuple[str, ...]] = {
            (text, "joined") for text, facts in self._facts.items() if facts
        }
        for part in self._parts:
            if part.role == "branch":
                keys |= self.keys_of_branch(part)
        return keys

    @cached_property
    def _texts(self) -> set[str]:
        texts: set[str] = set()
        for statement in self._statements:
            if not hasattr(statement, "body"):
                texts |= self.texts_of(statement)
            for node in headings(statement):
                if isinstance(node, ast.keyword | ast.Constant):
                    texts |= self.texts_of(node)
            if isinstance(statement, ast.For | ast.AsyncFor):
                texts |= self.texts_of(statement.iter)
        for part in self._parts:
            if part.decided_by:
                texts |= self.texts_of(part.decided_by)
        return texts

    @cached_property
    def _by_place(self) -> set[str]:
        """The arguments of its calls that have no keyword."""
        texts: set[str] = set()
        for statement in self._statements:
            for node in headings(statement):
                for argument in node.args if isinstance(node, ast.Call) else ():
                    texts |= self.texts_of(argument)
        return texts

    @cached_property
    def _names(self) -> set[str]:
        names = set()
        for statement in self._statements:
            for node in headings(statement):
                if not isinstance(getattr(node, "ctx", None), ast.Store):
                    names.add(parts.name_in(node))
        return names


def names_lacking_in(other: Source, statements: list[Statement]) -> set[str]:
    """Return the names in some statements that the other side of their file does not have.

    An attribute is written `.name`. A function's variable is looked for only in that function.
    """
    in_functions: dict[str, set[str]] = defaultdict(set)
    for statement in other.statements:
        in_functions[function_name(statement)].update(_names_of(statement))
    in_file = set().union(*in_functions.values())
    names = set()
    for statement in statements:
        for name in _names_of(statement):
            is_a_def = statement.is_def and name == statement.name
            is_local = statement.function and not (is_a_def or name.startswith("."))
            if name not in (in_functions[function_name(statement)] if is_local else in_file):
                names.add(name)
    return names


def _names_of(statement: Statement) -> Iterator[str]:
    """Yield a statement's words, with a dot before an attribute. A `def` may be either."""
    for before, word in itertools.pairwise(("", *statement.words)):
        if before in (".", "def"):
            yield f".{word}"
        if before != ".":
            yield word


def _key_of(node: ast.AST) -> str:
    """Return the name that some code stands for, as `names_lacking_in` writes it."""
    name = parts.name_in(node)
    if name and not isinstance(node, ast.Name):
        return f".{name}"
    return name


def headings(statement: ast.stmt) -> Iterator[ast.AST]:
    """Yield every node of a statement, but for those of the blocks under it."""
    waiting: list[ast.AST] = [statement]
    while waiting:
        node = waiting.pop()
        yield node
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
                waiting.append(child)


def _fact(part: Part, decides: str) -> _Fact:
    """Write a condition with no `not`, `!=`, `>`, `>=`, `<=` or `bool()`."""
    node = part.node
    is_negated = part.is_negated
    ordered: tuple[str, ...] = ()
    match node:
        case ast.Call(ast.Name("bool"), [inner]):
            return _fact(Part("condition", inner, is_negated, part.operator), decides)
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
    return _Fact(ast.unparse(node), is_negated, part.operator, decides, ordered)


def _definitions(statements: list[ast.stmt]) -> dict[str, ast.expr]:
    """Return what each name that these statements define stands for."""
    values: dict[str, list[ast.expr]] = defaultdict(list)
    for statement in statements:
        for name, value in _defined_by(statement):
            values[name].append(value)
    definitions = {}
    for name, all_values in values.items():
        definitions[name] = all_values[0] if len(all_values) == 1 else ast.Tuple(all_values)
    return definitions


def _defined_by(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    """Yield each name that a statement defines, with code that says what it is."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        for place, parameter in enumerate([*statement.args.args, *statement.args.kwonlyargs]):
            yield parameter.arg, ast.Constant(f"parameter {place}")
        body = statement.body[bool(ast.get_docstring(statement)) :]
        for name in (statement.name, f".{statement.name}"):
            yield name, ast.Constant("\n".join(map(ast.unparse, body)))
            if len(body) == 1 and isinstance(body[0], ast.Return) and body[0].value:
                yield f"{name}()", body[0].value
    for node in headings(statement):
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                yield from _unpacked(target, value)
            case ast.For(target, value) | ast.comprehension(target, value):
                yield from _unpacked(target, ast.Subscript(value, ast.Constant(...)))


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(target, ast.Tuple):
        for place, element in enumerate(target.elts):
            yield from _unpacked(element, ast.Subscript(value, ast.Constant(place)))
    elif _key_of(target):
        yield _key_of(target), value


class _SpellOut(ast.NodeTransformer):
    """Puts their definitions in the place of some names."""

    def __init__(self, definitions: dict[str, ast.expr]) -> None:
        self._definitions = definitions

    def visit(self, node: ast.AST) -> ast.AST:
        name = _key_of(node)
        if isinstance(node, ast.Call) and f"{_key_of(node.func)}()" in self._definitions:
            name = f"{_key_of(node.func)}()"
        if name in self._definitions:
            return copy.deepcopy(self._definitions[name])
        return self.generic_visit(node)
