"""Which executable lines differ between two copies of SGLang's package. This is change.json."""

from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from pydantic import BaseModel, Field

from graphgate.change.statements import ANY_CALL, Source, Statement, source_if_sound
from graphgate.common import files

# No server's answers depend on these. The builds' records cover the wheel of kernels.
_NOT_CODE = ("*.md", "*.rst", "test/*", "kernels/aot/*", "*.so", "*.pyc", "_version.py")
DELETED = "deleted"
_CONTEXT = 2
_MOST_ROWS = 5000  # of the diff in report.html; two releases differ in a hundred times as many
Marks = dict[str, set[int]]  # by file
Lines = dict[str, list[int]]  # by file
Hunk = dict[int, list[int]]  # its lines in the new file, each with the marks which show that it ran


class FileChange(BaseModel):
    hunks: list[Hunk] = []
    imports: list[int] = []  # those of the lines that only import, or stand for a deleted import
    # Those that only log, raise or count metrics. Runs hold a hash of their change, and the older
    # ones lack this field, so it is not written while it is empty.
    harmless: list[int] = Field([], exclude_if=lambda lines: not lines)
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

    def not_run(self, recorded: Marks) -> Lines:
        left = {}
        for name, file in self.files.items():
            if lines := file.lines.keys() - file.ran(recorded.get(name, set())):
                left[name] = sorted(lines)
        return left

    def without_harmless(self, lines: Lines) -> Lines:
        """Keep those of these changed lines that could alter an answer."""
        kept = {}
        for name, numbers in lines.items():
            if rest := sorted(set(numbers).difference(self.files[name].harmless)):
                kept[name] = rest
        return kept


def code_files(package: Path) -> set[str]:
    """Name each file of a package that a server may read."""
    listed = filter(Path.is_file, files.walk(package, _NOT_CODE))
    return {path.relative_to(package).as_posix() for path in listed}


def differing_files(old: Path, new: Path) -> Iterator[tuple[str, bytes | None, bytes | None]]:
    """Yield the name of each file that differs, and its content on both sides."""
    old_names = code_files(old)
    new_names = code_files(new)
    for name in sorted(old_names | new_names):
        before = (old / name).read_bytes() if name in old_names else None
        after = (new / name).read_bytes() if name in new_names else None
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
    """Return the changed lines, and the names of the changed kernels."""
    file = FileChange()
    kernels: dict[str, None] = {}
    for kind, i1, i2, j1, j2 in SequenceMatcher(None, old.code, new.code).get_opcodes():
        if kind == "equal":
            continue
        for statement in [*old.statements[i1:i2], *new.statements[j1:j2]]:
            if statement.is_in_kernel and statement.function:
                kernels[statement.function.name] = None
        removed = [one for one in old.statements[i1:i2] if not one.is_in_kernel]
        added = [one for one in new.statements[j1:j2] if not one.is_in_kernel]
        deleted: Hunk = {}
        if removed and (not added or added[0].depth < removed[0].depth):
            deleted = _deletion(new, removed, j1)
            file.imports += deleted if all(map(_is_import, removed)) else ()
        written: Hunk = {}
        for statement in added:
            lines = _new_lines(new, statement, removed)
            written |= lines
            file.imports += lines if _is_import(statement) else ()
        if deleted or written:
            file.hunks.append(deleted | written)
            if _loses_only_reports(old, removed, added):
                file.harmless += deleted.keys() - written.keys()
                file.harmless += written.keys() & new.harmless
    # A deletion counts as the line beside it, which another hunk may have changed too.
    counted = Counter(line for hunk in file.hunks for line in hunk)
    file.harmless = sorted({n for n in file.harmless if file.harmless.count(n) == counted[n]})
    return file, list(kernels)


def _loses_only_reports(old: Source, removed: list[Statement], added: list[Statement]) -> bool:
    """Say whether a hunk takes out nothing that could alter an answer.

    A `raise` or an `assert` that goes, or is loosened, lets the server answer where it did not.
    """
    if not all(statement.line in old.harmless for statement in removed):
        return False
    for statement in added:
        later = statement.after
        if later and later.is_later_clause and later not in added and _guard(later):
            return False  # this branch takes cases away from one that raises
    lost = Counter(map(_guard, removed)) - Counter(map(_guard, added))
    return not any(lost)


def _guard(statement: Statement) -> tuple[object, ...]:
    """Return what decides if a statement raises, without its message. Empty if it never does."""
    words = statement.words
    if words[0] == "raise":
        return statement.depth, "raise"
    if words[0] == "assert":
        brackets = 0
        for index, word in enumerate(words):
            brackets += (word in ("(", "[", "{")) - (word in (")", "]", "}"))
            if word == "," and not brackets:
                return statement.depth, *words[:index]
    following = list(statement.body)
    if statement.after and statement.after.is_later_clause:
        following.append(statement.after)
    may_raise = "raise" in words or "assert" in words or any(map(_guard, following))
    return (statement.depth, *words) if may_raise else ()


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
