"""Finds the changed lines, by comparing the two sides of each file statement by statement."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

from graphgate.change import on_a_gpu, raising, sameness
from graphgate.change.difference import ChangedFile, Difference
from graphgate.change.lines import DELETED, Change, DiffRow, FileChange, MarksByLine, of_kernels
from graphgate.change.source import ANY_CALL, Source, source_if_sound, source_of
from graphgate.change.statements import Statement, code_of

_CONTEXT = 2  # unchanged lines around each hunk of the diff
_MOST_ROWS = 5000  # of the diff in report.html; two releases differ in a hundred times as many


@dataclass(frozen=True)
class Replacement:
    """A run of statements that a change took out, and those that it put in their place."""

    removed: list[Statement]
    added: list[Statement]
    position: int  # how many statements of the new file come before it


@dataclass(frozen=True)
class EditedFile:
    """The two sides of a changed Python file, and how their statements differ."""

    name: str
    old: Source
    new: Source
    replacements: list[Replacement]

    @property
    def removed(self) -> list[Statement]:
        """The statements that were taken out, but for those of kernels that no CPU can run."""
        return _outside_kernels([each for run in self.replacements for each in run.removed])

    @property
    def added(self) -> list[Statement]:
        """The statements that were written, but for those of kernels that no CPU can run."""
        return _outside_kernels([each for run in self.replacements for each in run.added])


def changed_lines(difference: Difference) -> Change:
    """Find the executable lines that differ, and the files whose change can't be seen to run."""
    change = Change()
    edited = {file.name: file for file in edited_files(difference)}
    rows_left = _MOST_ROWS
    for name, file in difference.files.items():
        if file.after is None:
            change.unchecked[name] = DELETED
        elif not file.is_python:
            change.unchecked[name] = "not Python"
        elif name not in edited:
            change.broken[name] = _why_broken(file.after)
        else:
            kernels = _changed_kernels(edited[name].replacements)
            if kernels:
                change.unchecked[name] = of_kernels(kernels)
            file_change = _file_change(edited[name])
            if file_change.hunks:
                file_change.diff = list(_diff_rows(file))[:rows_left]
                rows_left -= len(file_change.diff)
                change.files[name] = file_change
    return change


def edited_files(difference: Difference) -> list[EditedFile]:
    """Compare the two sides of each Python file that is still there, and compiles."""
    sides = {}
    for name, file in difference.files.items():
        if file.is_python and not _why_broken(file.after or b""):
            sides[name] = (source_if_sound(file.before), source_of(file.after or b""))
    same = sameness.find(sides)
    edited = []
    for name, (old, new) in sides.items():
        if difference.files[name].after is not None:
            edited.append(EditedFile(name, old, new, _replacements(old, new, same)))
    return edited


def _why_broken(content: bytes) -> str:
    """Say why a file does not compile. It is empty if it does."""
    try:
        source_of(content)
    except (SyntaxError, ValueError) as error:
        return str(error).replace("(, ", "(")
    return ""


def _replacements(old: Source, new: Source, same: set[Statement]) -> list[Replacement]:
    """Match the statements of a file's two sides. Of those known to be the same, only `def`s count.

    These keep a deleted function beside its neighbours.
    """
    before = [each for each in old.statements if each.defines or each not in same]
    after = [each for each in new.statements if each.defines or each not in same]
    kept = set(after)
    positions = [place for place, each in enumerate(new.statements) if each in kept]
    positions.append(len(new.statements))
    replacements = []
    matcher = SequenceMatcher(None, code_of(before), code_of(after))
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        removed = [each for each in before[old_start:old_end] if each not in same]
        added = [each for each in after[new_start:new_end] if each not in same]
        if kind != "equal":
            replacements.append(Replacement(removed, added, positions[new_start]))
    return replacements


def _changed_kernels(replacements: list[Replacement]) -> list[str]:
    """Return the names of the changed kernels that no CPU can run, which is all but Triton's."""
    names = []
    for replacement in replacements:
        for statement in replacement.removed + replacement.added:
            if statement.compiler == "other" and statement.function:
                names.append(statement.function.name)
    return list(dict.fromkeys(names))


def _file_change(edited: EditedFile) -> FileChange:
    """Make a hunk of each replacement, leaving out the kernels that no CPU can run."""
    file = FileChange()
    new = edited.new
    all_written: set[int] = set()
    hunks_with_line: Counter[int] = Counter()
    harmless_hunks_with_line: Counter[int] = Counter()
    for replacement in edited.replacements:
        removed = _outside_kernels(replacement.removed)
        added = _outside_kernels(replacement.added)
        deleted: MarksByLine = {}
        if removed and (not added or added[0].depth < removed[0].depth):
            deleted = _line_for_deletion(new, removed, replacement.position)
            if all(statement.is_top_level_import for statement in removed):
                file.imports.extend(deleted)
        written: MarksByLine = {}
        for statement in added:
            lines = _written_lines(new, statement, removed)
            written.update(lines)
            if statement.is_top_level_import:
                file.imports.extend(lines)
        hunk = deleted | written
        if not hunk:
            continue
        file.hunks.append(hunk)
        all_written.update(written)
        hunks_with_line.update(hunk.keys())
        if _loses_only_reports(edited.old, removed, added):
            harmless_hunks_with_line.update(deleted.keys() - written.keys())
            harmless_hunks_with_line.update(written.keys() & new.harmless)
    # A deletion counts as the line beside it, which another hunk may have changed too.
    for line, count in sorted(harmless_hunks_with_line.items()):
        if count == hunks_with_line[line]:
            file.harmless.append(line)
    file.kernels = _triton_kernels(new, file.lines)
    file.deletions = sorted(file.lines.keys() - all_written - set(file.imports))
    file.needs_a_gpu = on_a_gpu.parts(edited.removed, edited.added)
    return file


def _triton_kernels(source: Source, lines: MarksByLine) -> dict[str, list[int]]:
    """Return those of a file's changed lines that are in Triton kernels, by the kernel's name."""
    kernels: dict[str, list[int]] = {}
    for line, statement in source.statements_on(list(lines)).items():
        if statement.compiler == "triton" and statement.function:
            kernels.setdefault(statement.function.name, []).append(line)
    return kernels


def _outside_kernels(statements: list[Statement]) -> list[Statement]:
    return [statement for statement in statements if statement.compiler != "other"]


def _loses_only_reports(old: Source, removed: list[Statement], added: list[Statement]) -> bool:
    """Say whether a hunk takes out nothing that could alter an answer."""
    for statement in removed:
        if statement.line not in old.harmless:
            return False
    return not raising.may_raise_less(removed, added)


def _written_lines(source: Source, statement: Statement, removed: list[Statement]) -> MarksByLine:
    """Return the lines of a new statement that the removed ones did not have.

    Each line of a long statement counts by itself, as it may be a branch of its own.
    """
    words_before: set[tuple[str, ...]] = set()
    for old_statement in removed:
        if old_statement.depth == statement.depth:
            words_before.update(old_statement.words_by_line.values())
    new_lines = []
    for line, words in statement.words_by_line.items():
        if words not in words_before:
            new_lines.append(line)
    written = {}
    for line in new_lines:
        if source.is_executable(line):
            written[line] = source.marks(statement, line)
    if not written:  # then the statement as a whole counts, as one line
        written[min(new_lines, default=statement.line)] = source.marks(statement)
    return written


def _line_for_deletion(source: Source, removed: list[Statement], position: int) -> MarksByLine:
    """Return the one line of the new file that stands for some deleted statements."""
    depth = removed[0].depth
    neighbour = _neighbour(source, position, depth)
    if not neighbour:  # nothing is left of the file
        return {1: [ANY_CALL]}
    had_a_function = any(statement.defines for statement in removed)
    if neighbour.depth < depth or had_a_function:
        return {neighbour.line: source.marks(neighbour)}  # if it is a `def`, it must be called
    return {neighbour.line: source.marks_of_place(neighbour)}


def _neighbour(source: Source, position: int, depth: int) -> Statement | None:
    """Find the next statement of a gap's block, or else the one before, or the block's header."""
    if not source.statements:
        return None
    if position < len(source.statements):
        following = source.statements[position]
        if following.depth == depth and not following.is_later_clause:
            return following
    neighbour: Statement | None = source.statements[max(0, position - 1)]
    while neighbour and neighbour.depth > depth:
        neighbour = neighbour.parent
    return neighbour


def _diff_rows(file: ChangedFile) -> Iterator[DiffRow]:
    """Yield the rows of a unified diff. A row with the sign `@` starts each hunk."""
    old = (file.before or b"").splitlines()
    new = (file.after or b"").splitlines()
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        yield "@", 0, ""
        for kind, old_start, old_end, new_start, new_end in group:
            if kind == "equal":
                yield from _rows(" ", new, range(new_start, new_end))
            else:
                yield from _rows("-", old, range(old_start, old_end))
                yield from _rows("+", new, range(new_start, new_end))


def _rows(sign: str, lines: list[bytes], indexes: range) -> Iterator[DiffRow]:
    for index in indexes:
        yield sign, index + 1, lines[index].decode(errors="replace")
