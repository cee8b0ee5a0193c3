"""Says which variants should run each statement of a changed file, and which might.

A statement is run by the variants that run the one which leads to it, less those that have it on
record as skipped. So new code has the forecast of the code before it.
"""

from collections.abc import Collection
from dataclasses import dataclass

from graphgate.change.reach import keys
from graphgate.change.reach.index import FunctionReach, Groups, ReachIndex, is_of_one_model
from graphgate.change.reach.record import MODULE, Candidates
from graphgate.change.source import Source
from graphgate.change.statements import Statement


@dataclass(frozen=True)
class Forecast:
    """Which variants to try for one statement."""

    likely: Candidates  # those that should run it
    nearby: Groups  # in case they don't: the groups that run code near it
    branches: Groups  # if it is a condition: the groups that run its block, and what follows that
    possible: Candidates  # as `likely`; but in a function that is not on record, its file's users


def forecasts(
    index: ReachIndex, file: str, source: Source, new_lines: Collection[int] = ()
) -> dict[Statement, Forecast]:
    """Forecast every statement of a file. `new_lines` are those that the change wrote."""
    functions = _functions(index, file, source)
    likely = _likely_runners(source, functions)
    around = _groups_around(index, file)
    users = frozenset().union(*around, *likely.values())
    is_new_file = all(statement.line in new_lines for statement in source.statements)
    by_statement = {}
    for statement, runners in likely.items():
        function = functions[keys.function_name(statement)]
        is_new = is_new_file or (statement.function and statement.function.line in new_lines)
        nearby: Groups = frozenset()
        if function and runners:
            nearby = function.groups
        elif not function and not is_new:  # a new function needs none, as its callers changed too
            nearby = around
        branches = frozenset(likely[branch] for branch in _branches(statement))
        possible = runners if function else users
        by_statement[statement] = Forecast(runners, nearby, branches, possible)
    return by_statement


def _functions(index: ReachIndex, file: str, source: Source) -> dict[str, FunctionReach | None]:
    """Find the record of each function in a file, by its name."""
    functions: dict[str, FunctionReach | None] = {}
    for statement in source.statements:
        name = keys.function_name(statement)
        if name not in functions:
            functions[name] = index.find(file, name)
    if MODULE in functions and not functions[MODULE]:
        # The file itself is not on record. Whatever calls one of its functions has imported it.
        importers: Candidates = frozenset()
        for function in functions.values():
            if function:
                importers |= function.callers
        if importers:
            functions[MODULE] = FunctionReach(dict.fromkeys(importers, ()))
    return functions


def _likely_runners(
    source: Source, functions: dict[str, FunctionReach | None]
) -> dict[Statement, Candidates]:
    likely: dict[Statement, Candidates] = {}
    for statement in source.statements:
        function = functions[keys.function_name(statement)]
        if not function:
            likely[statement] = frozenset()
        elif statement.defines:
            likely[statement] = function.callers
        else:
            earlier = keys.leads_to(statement)
            arriving = likely[earlier] if earlier else function.callers
            likely[statement] = arriving - function.skipping(keys.statement_key(statement))
    return likely


def _groups_around(index: ReachIndex, file: str) -> Groups:
    """Return the groups for code that the recorded release lacks: its file's, or its folder's."""
    if index.users(file):
        return index.groups_in_file(file)
    if index.is_unused(file) or is_of_one_model(file):
        return frozenset()
    return index.groups_beside(file)


def _branches(statement: Statement) -> list[Statement]:
    """Return where a header may lead: to its block, or past it. Other statements have no choice."""
    if statement.defines or not statement.body:
        return []
    if statement.after:
        return [statement.body[0], statement.after]
    return [statement.body[0]]
