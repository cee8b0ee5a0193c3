"""Works out what must be seen of a change before a run with no suite may pass it."""

import ast
import itertools
from collections.abc import Iterator

from graphgate.change import compare
from graphgate.change.difference import Difference
from graphgate.change.evidence import definitions, entries, parts, paths, reads, removals
from graphgate.change.evidence.definitions import Definitions
from graphgate.change.evidence.demands import Demand, Hook, Way
from graphgate.change.evidence.meaning import Wording
from graphgate.change.evidence.parts import Part, span_of
from graphgate.change.evidence.sides import Side
from graphgate.change.lines import Change
from graphgate.change.searching import PackageSearch
from graphgate.change.source import WAS_FALSE, Def, Source
from graphgate.change.statements import Statement


def of_change(change: Change, difference: Difference) -> list[Demand]:
    """List the demands on the code that a change wrote, and on the code that it took out."""
    files = [file for file in compare.edited_files(difference) if file.name in change.files]
    old_package = PackageSearch(difference.old_package)
    new_package = PackageSearch(difference.new_package)
    added: dict[str, list[ast.stmt]] = {}
    removed: dict[str, list[ast.stmt]] = {}
    for file in files:
        added[file.name] = file.new.nodes_of(file.added)
        removed[file.name] = file.old.nodes_of(removals.in_use(file, old_package))
    ours = _wording(added, [(file.new, file.old, file.added) for file in files])
    theirs = _wording(removed, [(file.old, file.new, file.removed) for file in files])

    demands = removals.of_files(files, old_package)
    for file in files:
        new = Side(file.name, file.new, False, change.files[file.name].lines, ours, theirs)
        old = Side(file.name, file.old, True, (), theirs, ours)
        for node in added[file.name]:
            demands += _of_statement(new, node, new_package)
            if isinstance(node, ast.ClassDef):
                demands += reads.of_a_class(new, node, new_package)
            elif isinstance(node, Def) and not file.new.is_in_a_kernel(node):
                demands += reads.of_defaults(new, node, removed[file.name])
        for node in removed[file.name]:
            if not _is_deleted_with_its_block(old, node, removed[file.name]):
                demands += _of_statement(old, node, new_package)
        for side, test in paths.regrouped(new, old, added[file.name] + removed[file.name]):
            demands += _of_a_whole_test(side, test)
    return list(dict.fromkeys(demands))


def _wording(
    nodes: dict[str, list[ast.stmt]], files: list[tuple[Source, Source, list[Statement]]]
) -> Wording:
    """Read one side of a change. Each file has that side, the other, and the changed statements."""
    statements = [node for of_file in nodes.values() for node in of_file]
    own_names: set[str] = set()
    renamed: list[ast.stmt] = []  # functions, which are no changed statements on the old side
    for source, other, changed in files:
        headers = [each for each in source.statements if each.is_def and each not in changed]
        lacking = definitions.names_lacking_in(other, headers)
        headers = [each for each in headers if each.name in lacking]
        renamed += source.nodes_of(headers)
        own_names |= definitions.names_lacking_in(other, changed + headers)
    return Wording(statements, Definitions(statements + renamed, own_names))


def hooks_throughout(file: str, source: Source) -> list[Hook]:
    """Return each hook that any change could need in a file's old side, other than its lines."""
    hooks = []
    for node in source.nodes_of(source.statements):
        if source.is_in_a_kernel(node):
            continue
        for part in parts.of_statement(node):
            for way in _ways_open_to(part):
                hooks.append(Hook.at(file, way, span_of(part.node), is_tested=part.is_tested))
        for inner in parts.headings(node):
            for value, key in entries.matches_in(inner):
                hooks.append(Hook.at(file, "matched", span_of(value), key=key))
    return hooks


def _ways_open_to(part: Part) -> tuple[Way, ...]:
    if part.role == "branch":
        return ("evaluated",)
    if part.role == "value":
        return ("set", "in use")
    if _is_by_size(part):
        return ("true", "false", "equal")
    return ("true", "false")


def _is_deleted_with_its_block(side: Side, node: ast.stmt, removed: list[ast.stmt]) -> bool:
    """Say whether nothing is left of an `if`. It then only matters that its blocks ran."""
    if not isinstance(node, ast.If):
        return False
    for inner in ast.walk(node):
        if not isinstance(inner, ast.stmt):
            continue
        if inner not in removed or side.other.has_code(inner, side.wording):
            return False
    return not _is_a_guard(node)


def _of_statement(side: Side, node: ast.stmt, package: PackageSearch) -> Iterator[Demand]:
    """Yield the demands on those parts of a changed statement that the other side lacks."""
    is_a_lost_guard = side.is_removed and _is_a_guard(node)
    if node.lineno in side.source.harmless and not is_a_lost_guard:
        return
    if side.other.has_code(node, side.wording):
        return
    all_parts = list(parts.of_statement(node))
    altered = []
    for part in all_parts:
        if part.role == "condition" and not side.other.has_condition(part, side.wording):
            altered.append(part)
    if side.source.is_in_a_kernel(node):
        if altered and isinstance(node, ast.If):
            yield from _of_a_kernels_condition(side, node)
        return

    holder = side.source.holders[node]
    if isinstance(holder, ast.If) and holder.lineno == node.lineno:  # as in `if x: return`
        yield from _of_a_whole_test(side, holder)
    if isinstance(node, ast.For) and not side.other.has_code(node.iter, side.wording):
        yield from side.shown_by("entered", node.iter, node.body)
    for part in all_parts:
        if part in altered:
            yield from _of_condition(side, node, part)
        elif part.role == "branch" and not side.other.has_branch(part, side.wording):
            yield side.of_part("evaluated", part)
        elif part.role == "value" and not isinstance(node, ast.If | ast.While):
            yield from _of_value(side, part)
    for part in all_parts:
        if part.role == "compound" and any(_holds(part, condition) for condition in altered):
            yield from _of_condition(side, node, part)
    yield from reads.of_statement(side, node, package)


def _of_a_whole_test(side: Side, statement: ast.If | ast.While) -> Iterator[Demand]:
    """Demand that a test has gone both ways, whichever way its parts went."""
    if side.source.is_in_a_kernel(statement):
        yield from _of_a_kernels_condition(side, statement)
        return
    for whole in itertools.islice(parts.of_statement(statement), 1):
        for demand in _of_condition(side, statement, whole):
            if demand.way != "equal":
                yield demand


def _of_condition(side: Side, statement: ast.stmt, part: Part) -> Iterator[Demand]:
    """Demand both ways of a condition, but for a way to an error that is still raised."""
    ways: dict[Way, bool] = {"true": not part.is_negated, "false": part.is_negated}
    for way, makes_the_test_true in ways.items():
        if isinstance(statement, ast.If) and part.decides is statement.body[0]:
            is_excused = not (side.is_removed and _is_a_guard(statement))
            if is_excused and _way_raises(side.source, statement, makes_the_test_true):
                continue
        yield side.of_part(way, part)
    if _is_by_size(part) and side.other.has_edge_near(part, side.wording):
        yield side.of_part("equal", part)


def _of_value(side: Side, part: Part) -> Iterator[Demand]:
    """Demand that a value which the change starts or stops handing on has held something.

    Of any other value on a changed line, it is only hoped that it did more than nothing.
    """
    is_new = not side.other.has_name(part.node, side.wording)
    if is_new and part.is_handed_on:
        yield side.of_part("set", part)
    if is_new or part.node.lineno in side.written_lines:
        yield side.of_part("in use", part, is_optional=True)


def _of_a_kernels_condition(side: Side, node: ast.If | ast.While) -> Iterator[Demand]:
    """Demand both ways of a kernel's whole test, as its parts can't be recorded."""
    yield from side.shown_by("true", node.test, node.body)
    if isinstance(node, ast.If):
        hook = Hook(file=side.file, way="ran", mark=WAS_FALSE + node.lineno)
        yield side.demand("false", node.test, hook)


def _way_raises(source: Source, statement: ast.If, is_true: bool) -> bool:
    """Say whether one way of an `if` leads straight to an error that ends the request."""
    block = statement.body
    if not is_true:
        block = statement.orelse or source.after(statement)
    for step in block:
        if step.lineno not in source.harmless:
            return False
        if isinstance(step, ast.Raise):
            return True
    return False


def _is_a_guard(node: ast.stmt) -> bool:
    """Say whether a statement is an `if` whose block raises."""
    return isinstance(node, ast.If) and any(isinstance(step, ast.Raise) for step in node.body)


def _is_by_size(part: Part) -> bool:
    """Say whether a condition asks which of two values is the larger."""
    match part.node:
        case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()]):
            return True
    return False


def _holds(compound: Part, condition: Part) -> bool:
    """Say whether a condition is one of the parts of a compound one."""
    return any(node is condition.node for node in ast.walk(compound.node))
