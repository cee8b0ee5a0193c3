"""change.json: the executable lines in which two builds differ, and how to tell that they ran.

source.py says what a mark is, and compare.py makes these records.
"""

from collections.abc import Iterable

from pydantic import BaseModel

from graphgate.common import files

DELETED = "deleted"  # what `Change.unchecked` says of a file that is gone
Marks = dict[str, set[int]]  # what servers recorded, by file
Lines = dict[str, list[int]]  # line numbers, mostly by file
MarksByLine = dict[int, list[int]]  # lines of the new file, and the marks which show that each ran
DiffRow = tuple[str, int, str]  # a sign, a line number and that line's text


def of_kernels(names: Iterable[str]) -> str:
    """Return what `Change.unchecked` says of a file in which these kernels can't be recorded."""
    return f"the kernel {', '.join(names)}"


class FileChange(BaseModel):
    """The changed lines of one Python file."""

    hunks: list[MarksByLine] = []
    imports: list[int] = []  # those of the lines that only import, or stand for a deleted import
    deletions: list[int] = []  # those that only stand for other code that was deleted
    harmless: list[int] = []  # those that only log, raise or count metrics
    kernels: Lines = {}  # those that are in Triton kernels, by the kernel's name
    needs_a_gpu: list[str] = []  # what of them a CPU can't test, such as their rounding
    diff: list[DiffRow] = []  # for report.html, so it may be cut short

    @property
    def lines(self) -> MarksByLine:
        """The lines of all its hunks."""
        lines: MarksByLine = {}
        for hunk in self.hunks:
            lines.update(hunk)
        return lines

    def ran(self, recorded: set[int]) -> set[int]:
        """Return the changed lines that ran, given the marks that were recorded in this file."""
        ran = set()
        for line, marks in self.lines.items():
            if recorded.issuperset(marks):
                ran.add(line)
        return ran

    def without_kernels(self) -> "FileChange":
        """Return a copy without the lines of its Triton kernels."""
        in_kernels: set[int] = set()
        for lines in self.kernels.values():
            in_kernels.update(lines)
        hunks = []
        for hunk in self.hunks:
            rest = {line: marks for line, marks in hunk.items() if line not in in_kernels}
            if rest:
                hunks.append(rest)
        return self.model_copy(update={"hunks": hunks, "kernels": {}})


class Change(BaseModel):
    """All that differs inside the package."""

    files: dict[str, FileChange] = {}
    unchecked: dict[str, str] = {}  # by file: what in it can't be recorded, such as a kernel
    broken: dict[str, str] = {}  # by file: why it does not compile
    why_unknown: str | None = None  # the code of one side is not at hand

    @property
    def digest(self) -> str:
        """The hash by which a run's manifest names its change. A new field does not alter it."""
        return files.digest_of(self.model_dump(mode="json", exclude_defaults=True))

    def as_tested(self, *, on_gpus: bool) -> "Change":
        """Return this change as a GPU or a CPU sees it, with all else under `unchecked`.

        A GPU compiles Triton's kernels, so it can't record their lines.
        """
        change = self.model_copy(update={"files": {}, "unchecked": dict(self.unchecked)})
        for name, file in self.files.items():
            unseen = ", ".join(file.needs_a_gpu)
            if on_gpus:
                unseen = of_kernels(file.kernels) if file.kernels else ""
                file = file.without_kernels()
            if file.hunks:
                change.files[name] = file
            if unseen and name in change.unchecked:
                change.unchecked[name] += f" and {unseen}"
            elif unseen:
                change.unchecked[name] = unseen
        return change

    def watched(self) -> dict[str, list[int]]:
        """Return the marks that a server is to record in each file."""
        watched = {}
        for name, file in self.files.items():
            marks: set[int] = set()
            for marks_of_line in file.lines.values():
                marks.update(marks_of_line)
            watched[name] = sorted(marks)
        return watched

    def without_harmless(self, lines: Lines) -> Lines:
        """Keep those of these changed lines that could alter an answer."""
        kept = {}
        for name, numbers in lines.items():
            rest = set(numbers).difference(self.files[name].harmless)
            if rest:
                kept[name] = sorted(rest)
        return kept
