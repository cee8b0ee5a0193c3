"""Finds the tests that came to guard a statement, or ceased to, though neither was reworded.

That happens when a line is indented or moved past a `return`, or an `elif` becomes an `if`.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from graphgate.change.evidence.parts import Part
from graphgate.change.evidence.sides import Side
from graphgate.change.source import LEAVES, Def

Test = ast.If | ast.While
_DEFINES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class _Guard:
    """Something that must hold for a statement to run."""

    statement: Test
    keys: frozenset[object]  # each of the ways to say it


def regrouped(new: Side, old: Side, changed: list[ast.stmt]) -> Iterator[tuple[Side, Test]]:
    """Yield each test that guards a statement on one side of a file, and not on the other."""
    names = _functions_of(new, changed).keys() | _functions_of(old, changed).keys()
    new_functions = _functions_of(new, list(new.source.holders))
    old_functions = _functions_of(old, list(old.source.holders))
    for name in sorted(names & new_functions.keys() & old_functions.keys()):
        ours = _guards_in(new, new_functions[name].body, [])
        theirs = _guards_in(old, old_functions[name].body, [])
        our_guards = _by_text(list(ours))
        their_guards = _by_text(list(theirs))
        for text in our_guards.keys() & their_guards.keys():
            if len(our_guards[text]) == len(their_guards[text]):
                yield from _differing(new, our_guards[text], their_guards[text], changed)
                yield from _differing(old, their_guards[text], our_guards[text], changed)


def _differing(
    side: Side, copies: list[list[_Guard]], others: list[list[_Guard]], changed: list[ast.stmt]
) -> Iterator[tuple[Side, Test]]:
    """Yield the tests of each copy of a statement that no copy on the other side has in full."""
    for guards in copies:
        lacking = min((_lacking(guards, other) for other in others), key=len)
        has_lost_one = all(_lacking(other, guards) for other in others)
        for guard in guards:
            if guard in lacking or ((lacking or has_lost_one) and guard.statement in changed):
                yield side, guard.statement


def _lacking(guards: list[_Guard], others: list[_Guard]) -> list[_Guard]:
    keys = frozenset().union(*(other.keys for other in others))
    return [guard for guard in guards if guard.keys.isdisjoint(keys)]


def _by_text(guarded: list[tuple[ast.stmt, list[_Guard]]]) -> dict[str, list[list[_Guard]]]:
    by_text: dict[str, list[list[_Guard]]] = {}
    for statement, guards in guarded:
        by_text.setdefault(ast.unparse(statement), []).append(guards)
    return by_text


def _functions_of(side: Side, nodes: list[ast.AST] | list[ast.stmt]) -> dict[str, Def]:
    """Return the functions of one side that hold any of these statements, by class and name."""
    functions = {}
    for node in nodes:
        function = side.source.function_of(node) if node in side.source.holders else None
        if function:
            holder = getattr(side.source.holders[function], "name", "")
            functions[f"{holder}.{function.name}"] = function
    return functions


def _guards_in(
    side: Side, block: list[ast.stmt], guards: list[_Guard]
) -> Iterator[tuple[ast.stmt, list[_Guard]]]:
    """Yield each simple statement in a block that could alter an answer, with all its guards."""
    for statement in block:
        if isinstance(statement, ast.If | ast.While):
            if_true = _guards_of(side, statement, statement.test, outcome=True)
            if_false = _guards_of(side, statement, statement.test, outcome=False)
            yield from _guards_in(side, statement.body, guards + if_true)
            yield from _guards_in(side, statement.orelse, guards + if_false)
            guards = guards + _after(side, statement)
        elif hasattr(statement, "body") and not isinstance(statement, _DEFINES):
            yield from _guards_in(side, statement.body, guards)
        elif statement.lineno not in side.source.harmless and not _only_leaves(statement):
            yield statement, guards


def _only_leaves(statement: ast.stmt) -> bool:
    return isinstance(statement, LEAVES) and not getattr(statement, "value", None)


def _after(side: Side, statement: ast.stmt) -> list[_Guard]:
    """Return what must hold for the code after a statement to run, as it may have left early."""
    if not isinstance(statement, ast.If):
        return []
    last = statement.body[-1]
    if isinstance(last, LEAVES):
        inner = [guard for each in statement.orelse for guard in _after(side, each)]
        return _guards_of(side, statement, statement.test, outcome=False) + inner
    if statement.orelse and isinstance(statement.orelse[-1], LEAVES):
        return _guards_of(side, statement, statement.test, outcome=True)
    if isinstance(last, ast.If) and isinstance(last.body[-1], LEAVES):
        both = ast.BoolOp(ast.And(), [statement.test, last.test])
        return _guards_of(side, last, both, outcome=False)
    return []


def _guards_of(side: Side, statement: Test, test: ast.expr, *, outcome: bool) -> list[_Guard]:
    """Split a test into what must hold for one outcome. Each part of an `and` stands by itself."""
    readings = side.wording.readings(Part("condition", test, is_negated=not outcome))
    ways_to_say: list[list[object]] = []
    for reading in readings:
        said = [(type(statement), fact.text, fact.is_negated) for fact in reading]
        is_all_needed = all(fact.operator != "or" for fact in reading)
        ways_to_say.append(list(said) if is_all_needed else [frozenset(said)])
    if not ways_to_say:
        return []
    spelt_out = [key for keys in ways_to_say[1:] for key in keys if key not in ways_to_say[0]]
    return [_Guard(statement, frozenset([key, *spelt_out])) for key in ways_to_say[0]]
