"""The names that only one side of a change has, and the code that each of them stands for."""

import ast
import copy
import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from graphgate.change.evidence import parts
from graphgate.change.reach.keys import function_name
from graphgate.change.source import Source
from graphgate.change.statements import Statement
from graphgate.common import files

_DEEPEST = 3  # definitions within definitions
_LONGEST = 200  # characters. A longer definition is known by its hash
_ANY_ITEM = ast.Constant(...)


class Definitions:
    """Spells out the names that some statements define, and that the other side lacks."""

    def __init__(self, statements: list[ast.stmt], own_names: set[str]) -> None:
        values: dict[str, list[ast.expr]] = defaultdict(list)
        for statement in statements:
            for name, value in _defined_by(statement):
                if name.partition("(")[0] in own_names or name in _of_comprehensions(statement):
                    values[name].append(value)
        self._by_name: dict[str, ast.expr] = {}
        for name, all_values in values.items():
            definition = all_values[0] if len(all_values) == 1 else ast.Tuple(all_values)
            text = ast.unparse(definition)
            if len(text) > _LONGEST:
                definition = ast.Constant(files.digest_of(text))
            self._by_name[name] = definition
        self._spellings: dict[ast.AST, list[Any]] = {}

    def has(self, node: ast.AST) -> bool:
        """Say whether a variable or an attribute is one of these names."""
        return _key_of(node) in self._by_name

    def spellings(self, node: ast.AST) -> list[Any]:
        """Return some code, and the same with these names spelt out, step by step."""
        if node not in self._spellings:
            spellings = [node]
            while len(spellings) <= _DEEPEST and any(map(self.has, ast.walk(spellings[-1]))):
                spellings.append(_SpellOut(self._by_name).visit(copy.deepcopy(spellings[-1])))
            self._spellings[node] = spellings
        return self._spellings[node]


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


def _of_comprehensions(statement: ast.stmt) -> set[str]:
    """Return the variables of a statement's comprehensions, which no other code shares."""
    names: set[str] = set()
    for node in parts.headings(statement):
        if isinstance(node, ast.comprehension):
            names.update(map(parts.name_in, ast.walk(node.target)))
    return names


def _defined_by(statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
    """Yield each name that a statement defines, with code that says what it is."""
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        yield from _defined_by_a_function(statement)
    for node in parts.headings(statement):
        match node:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                yield from _unpacked(target, value)
            case ast.AugAssign(target, _, value):
                yield from _unpacked(target, value)
            case ast.For(target, value) | ast.comprehension(target, value):
                yield from _defined_by_a_loop(target, value)


def _defined_by_a_function(
    function: ast.FunctionDef | ast.AsyncFunctionDef,
) -> Iterator[tuple[str, ast.expr]]:
    """Yield a function's parameters and its name. If it only returns, so does a call of it.

    That holds for a call whose arguments are named like the parameters.
    """
    parameters = [each.arg for each in [*function.args.args, *function.args.kwonlyargs]]
    for place, parameter in enumerate(parameters):
        yield parameter, ast.Constant(f"parameter {place}")
    body = function.body[bool(ast.get_docstring(function)) :]
    arguments = ", ".join(each for each in parameters if each != "self")
    for name in (function.name, f".{function.name}"):
        yield name, ast.Constant("\n".join(map(ast.unparse, body)))
        if len(body) == 1 and isinstance(body[0], ast.Return) and body[0].value:
            yield f"{name}({arguments})", body[0].value


def _defined_by_a_loop(target: ast.expr, items: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    """Yield a loop's variables, so that an item is spelt alike with an index and without."""
    match target, items:
        case _, ast.Call(ast.Name("range"), [ast.Call(ast.Name("len"))]):
            yield from _unpacked(target, _ANY_ITEM)
        case ast.Tuple([index, item]), ast.Call(ast.Name("enumerate"), [inner]):
            yield from _unpacked(index, _ANY_ITEM)
            yield from _unpacked(item, ast.Subscript(inner, index))
        case _:
            yield from _unpacked(target, ast.Subscript(items, _ANY_ITEM))


def _unpacked(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr]]:
    """Yield each name in the target of an assignment, with its part of the value."""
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
        if isinstance(node, ast.Call):
            call = f"{_key_of(node.func)}({', '.join(map(ast.unparse, node.args))})"
            name = call if call in self._definitions else name
        if name in self._definitions:
            return copy.deepcopy(self._definitions[name])
        return self.generic_visit(node)
