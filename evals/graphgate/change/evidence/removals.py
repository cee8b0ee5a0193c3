"""Demands that the statements which a change took out ran on the other build."""

from collections.abc import Iterator

from graphgate.change.compare import EditedFile, Replacement
from graphgate.change.evidence.demands import Demand, Hook
from graphgate.change.searching import PackageSearch
from graphgate.change.statements import Statement


def of_files(files: list[EditedFile], old_package: PackageSearch) -> list[Demand]:
    """Make a demand of each removed statement that could have altered an answer."""
    raises_before = sum(_count_raises(file.removed) for file in files)
    raises_less = sum(_count_raises(file.added) for file in files) < raises_before
    demands = []
    for file in files:
        in_place: set[Statement] = set()
        for replacement in file.replacements:
            in_place.update(_replaced_in_place(replacement))
        for statement in in_use(file, old_package):
            is_a_lost_error = raises_less and statement.words[0] == "raise"
            if statement.line in file.old.harmless and not is_a_lost_error:
                continue
            if statement in in_place or statement.is_top_level_import or statement.is_later_clause:
                continue
            hook = Hook(file=file.name, way="ran", mark=file.old.marks(statement)[0])
            line = statement.line
            demands.append(
                Demand(file=file.name, line=line, way="ran", hooks=(hook,), is_removed=True)
            )
    return demands


def in_use(file: EditedFile, old_package: PackageSearch) -> list[Statement]:
    """Return a file's removed statements, without the deleted functions that nothing called."""
    remaining = {statement.name for statement in file.new.statements if statement.is_def}
    dead: set[Statement | None] = set()
    kept = []
    for statement in file.removed:
        is_deleted = statement.is_def and statement.name not in remaining
        if statement.parent in dead or (is_deleted and _was_never_named(statement, old_package)):
            dead.add(statement)
        else:
            kept.append(statement)
    return kept


def _was_never_named(statement: Statement, old_package: PackageSearch) -> bool:
    """Say whether only its `def` had a function's name. A library may call a public method."""
    if statement.decorators:
        return False
    is_private = statement.name.startswith("_") and not statement.name.endswith("__")
    if statement.parent and not is_private:
        return False
    return old_package.count_word(statement.name) == 1


def _replaced_in_place(replacement: Replacement) -> Iterator[Statement]:
    """Yield the removed statements that must have run if those in their place have.

    Both builds come to that place in the same way, and no branch lies between it and these.
    """
    if not (replacement.removed and replacement.added):
        return
    first = replacement.removed[0]
    successor = replacement.added[0]
    if _place_of(first) != _place_of(successor):
        return
    for statement in replacement.removed:
        if statement.parent is not first.parent or statement.defines is not first.defines:
            return
        yield statement
        if statement.body:
            return


def _place_of(statement: Statement) -> tuple[int, bool, str | None]:
    """Return what two statements must share for one to stand in the other's place."""
    name = statement.defines.name if statement.defines else None
    return statement.depth, statement.is_later_clause, name


def _count_raises(statements: list[Statement]) -> int:
    return sum(statement.words[0] == "raise" for statement in statements)
