"""Demands that the entries which a change put in a table, or took out, were looked up."""

import ast
from collections.abc import Iterator

from graphgate.change.evidence import facts
from graphgate.change.evidence.demands import Demand, Hook
from graphgate.change.evidence.parts import name_in, span_of
from graphgate.change.evidence.sides import Side

Key = str | int


def changed_keys(side: Side, statement: ast.stmt, name: str) -> list[Key]:
    """Return the keys of a table's entries that the other side's table of that name lacks."""
    entries = _entries(getattr(statement, "value", None))
    for node in side.other.nodes():
        targets = getattr(node, "targets", None) or [getattr(node, "target", node)]
        theirs = _entries(getattr(node, "value", None))
        if isinstance(node, ast.stmt) and theirs and name in map(name_in, targets):
            return [key for key, entry in entries.items() if theirs.get(key) != entry]
    return []


def matches_in(node: ast.AST) -> list[tuple[ast.expr, Key]]:
    """Pair a tested value with each member of its list, or a lookup with its default."""
    match node:
        case ast.Compare(left, [ast.In() | ast.NotIn()], [members]):
            return [(left, key) for key in _entries(members)]
        case ast.Call(args=[_, *_, ast.Constant(str() | int() as default)]):
            return [(node, default)] if facts.as_conditional(node) else []
    return []


def of_lookups(side: Side, node: ast.AST) -> Iterator[Demand]:
    """Demand a member that the other side's list lacks, and a default that is another there."""
    for value, key in matches_in(node):
        if isinstance(node, ast.Compare):
            is_changed = key not in _members_tested(side, value, _entries(node.comparators[0]))
        else:
            is_changed = not side.is_removed and _had_another_default(side, node)
        if is_changed:
            hook = Hook.at(side.file, "matched", span_of(value), key=key)
            yield side.demand("matched", value, hook, code=f"{ast.unparse(value)} == {key!r}")


def _members_tested(side: Side, value: ast.expr, ours: dict[Key, str]) -> set[Key]:
    """Return the members that the other side tests a value for, or all if it has no list."""
    for node in side.other.nodes():
        match node:
            case ast.Compare(left, [ast.In() | ast.NotIn()], [members]) if _entries(members):
                if ast.unparse(left) == ast.unparse(value) and ours.keys() & _entries(members):
                    return set(_entries(members))
    return set(ours)


def _had_another_default(side: Side, lookup: ast.AST) -> bool:
    """Say whether the other side has the same lookup with another default, and none with this."""
    ours = facts.as_conditional(lookup)
    assert ours
    defaults = set()
    for node in side.other.nodes():
        theirs = facts.as_conditional(node)
        if theirs and ast.unparse(theirs.body) == ast.unparse(ours.body):
            defaults.add(ast.unparse(theirs.orelse))
    return bool(defaults) and ast.unparse(ours.orelse) not in defaults


def _entries(table: ast.AST | None) -> dict[Key, str]:
    """Return a literal table's values as text, by each key that is a constant."""
    pairs: list[tuple[ast.expr | None, str]] = []
    match table:
        case ast.Dict(keys, values):
            pairs = list(zip(keys, map(ast.unparse, values), strict=True))
        case ast.List(members) | ast.Tuple(members) | ast.Set(members):
            pairs = [(member, "") for member in members]
        case ast.Call(ast.Name("frozenset" | "set"), [inner]):
            return _entries(inner)
    entries: dict[Key, str] = {}
    for key, text in pairs:
        if isinstance(key, ast.Constant) and isinstance(key.value, Key):
            entries[key.value] = text
    return entries
