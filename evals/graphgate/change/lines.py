"""Which executable lines differ between two copies of SGLang's package. This is change.json."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from pydantic import BaseModel

from graphgate.change.statements import ANY_CALL, Source, Statement, source_if_sound
from graphgate.common import files

# No server's answers depend on these. The builds' records cover the wheel of kernels.
_NOT_CODE = ("*.md", "*.rst", "test/*", "kernels/aot/*", "*.so", "*.pyc", "_version.py")
DELETED = "deleted"
_CONTEXT = 2
_MOST_ROWS = 5000  # of the diff in report.html; two releases differ in a hundred times as many
Marks = dict[str, set[int]]  # by file
Hunk = dict[int, list[int]]  # its lines in the new file, each with the marks which show that it ran


class FileChange(BaseModel):
    hunks: list[Hunk] = []
    imports: list[int] = []  # those of the lines that only import, or stand for a deleted import
    diff: list[tuple[str, int, str]] = []  # each row's sign, line number and text

    @property
    def lines(self) -> Hunk:
        return {line: marks for hunk in self.hunks for line, marks in hunk.items()}

    def ran(self, recorded: set[int]) -> set[int]:
        return {line for line, marks in self.lines.items() if recorded.issuperset(marks)}


class Change(BaseModel):
    files: dict[str, FileChange] = {}
    unchecked: dict[str, str] = {}  # by file: what in it can't be recorded, such as a kernel
    broken: dict[str, str] = {}  # by file: why it does not compile
    why_unknown: str | None = None  # the code of one side is not at hand

    @property
    def digest(self) -> str:
        return files.digest_of(self.model_dump(mode="json"))

    def watched(self) -> dict[str, list[int]]:
        """The marks to record in each file."""
        watched = {}
        for name, file in self.files.items():
            watched[name] = sorted({mark for marks in file.lines.values() for mark in marks})
        return watched

    def not_run(self, recorded: Marks) -> dict[str, list[int]]:
        left = {}
        for name, file in self.files.items():
            if lines := file.lines.keys() - file.ran(recorded.get(name, set())):
                left[name] = sorted(lines)
        return left


def differing_files(old: Path, new: Path) -> Iterator[tuple[str, bytes | None, bytes | None]]:
    """Each one's name in the package, and its content on both sides."""
    names = []
    for package in (old, new):
        listed = filter(Path.is_file, files.walk(package, _NOT_CODE))
        names.append({path.relative_to(package).as_posix() for path in listed})
    for name in sorted(names[0] | names[1]):
        before = (old / name).read_bytes() if name in names[0] else None
        after = (new / name).read_bytes() if name in names[1] else None
        if before != after:
            yield name, before, after


def between(old: Path, new: Path) -> Change:
    change, rows = Change(), 0
    for name, before, after in differing_files(old, new) if old != new else ():
        if after is None or not name.endswith(".py"):
            change.unchecked[name] = DELETED if after is None else "not Python"
            continue
        try:
            file, kernels = _compared(source_if_sound(before), Source(after))
        except (SyntaxError, ValueError) as error:
            change.broken[name] = str(error).replace("(, ", "(")
            continue
        if kernels:
            change.unchecked[name] = f"the kernel {', '.join(kernels)}"
        if file.hunks:
            file.diff = list(_diff(before or b"", after))[: max(0, _MOST_ROWS - rows)]
            change.files[name] = file
            rows += len(file.diff)
    return change


def _compared(old: Source, new: Source) -> tuple[FileChange, list[str]]:
    """And the names of the kernels that changed."""
    file, kernels = FileChange(), dict[str, None]()
    for kind, i1, i2, j1, j2 in SequenceMatcher(None, old.code, new.code).get_opcodes():
        if kind == "equal":
            continue
        removed, added, hunk = old.statements[i1:i2], new.statements[j1:j2], Hunk()
        for statement in [*removed, *added]:
            if statement.is_in_kernel and statement.function:
                kernels[statement.function.name] = None
        removed = [statement for statement in removed if not statement.is_in_kernel]
        added = [statement for statement in added if not statement.is_in_kernel]
        if removed and (not added or added[0].depth < removed[0].depth):
            hunk = _deletion(new, removed, j1)
            file.imports += hunk if all(map(_is_import, removed)) else ()
        for statement in added:
            hunk |= (lines := _new_lines(new, statement, removed))
            file.imports += lines if _is_import(statement) else ()
        if hunk:
            file.hunks.append(hunk)
    return file, list(kernels)


def _is_import(statement: Statement) -> bool:
    return statement.words[0] in ("import", "from") and not statement.function


def _new_lines(source: Source, statement: Statement, removed: list[Statement]) -> Hunk:
    """Of a statement of several lines, only those that differ. Each may be a branch of its own."""
    earlier = set[tuple[str, ...]]()
    for other in removed:
        if other.depth == statement.depth:
            earlier.update(other.words_by_line.values())
    lines = [line for line, words in statement.words_by_line.items() if words not in earlier]
    hunk = {line: source.marks(statement, line) for line in lines if source.is_executable(line)}
    return hunk or {lines[0] if lines else statement.line: source.marks(statement)}


def _deletion(source: Source, removed: list[Statement], index: int) -> Hunk:
    """It counts as one line: the next of its block, or the one before, or the block's header."""
    gone = removed[0]
    following = source.statements[index] if index < len(source.statements) else None
    place = source.statements[index - 1] if index else following
    if following and following.depth == gone.depth and not following.is_later_clause:
        place = following
    while place and place.depth > gone.depth:
        place = place.parent
    if not place:  # nothing is left of the file
        return {1: [ANY_CALL]}
    needs_a_call = place.depth < gone.depth or any(statement.defines for statement in removed)
    return {place.line: source.marks(place) if needs_a_call else source.marks_of_place(place)}


def _diff(before: bytes, after: bytes) -> Iterator[tuple[str, int, str]]:
    old, new = before.splitlines(), after.splitlines()
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        yield "@", 0, ""
        for kind, i1, i2, j1, j2 in group:
            for index in range(i1, i2) if kind != "equal" else ():
                yield "-", index + 1, old[index].decode(errors="replace")
            for index in range(j1, j2):
                yield (
                    " " if kind == "equal" else "+",
                    index + 1,
                    new[index].decode(errors="replace"),
                )
