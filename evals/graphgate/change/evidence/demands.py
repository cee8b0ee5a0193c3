"""What a run with no suite must see of a change, beyond its lines running. These are in run.json.

demanding.py makes these records. A server's hooks note their marks in lines.log, as for a line.
"""

from typing import Any, Literal

from pydantic import BaseModel

from graphgate.change.lines import Lines, Marks
from graphgate.common import files

Span = tuple[int, int, int, int]  # of some code: its first line and column, and its last
WHOLE_FILE: Span = (0, 0, 0, 0)
_FIRST_MARK = 10**7  # above any line's number

Way = Literal[
    "ran",  # a statement
    "true",  # a condition
    "false",
    "evaluated",  # a branch within a statement
    "entered",  # a loop
    "equal",  # the two sides of a comparison whose edge has moved
    "matched",  # a value was one that a list has gained or lost, or was a lookup's new default
    "used",  # a class
    "default",  # a parameter was left to it
    "read",  # a constant, a field or a variable
    "set",  # a value that is handed on was not None
    "in use",  # a value was none of those that make code do nothing, such as None, 0 or 1
    "called",  # a function, on a server that has a use for it. Only the records can tell
]


class Hook(BaseModel, frozen=True):
    """A place at which a server notes a mark, if its code goes one way there."""

    file: str
    way: Way
    mark: int
    span: Span = WHOLE_FILE
    name: str = ""  # what is read within the span: a variable, or with a dot an attribute
    key: str | int | None = None  # the entry of it that is looked up, or the value to be matched
    owner: str = ""  # the class of the object whose attribute it must be
    is_tested: bool = True  # Python asks for its truth. If not, it may be a tensor's mask

    @classmethod
    def at(cls, file: str, way: Way, span: Span, **more: Any) -> "Hook":
        """Make a hook whose mark depends on its place alone, so that two changes can share it."""
        mark = _FIRST_MARK + int(files.digest_of([way, span, more])[:12], 16)
        return cls(file=file, way=way, mark=mark, span=span, **more)


class Demand(BaseModel, frozen=True):
    """One way that a piece of the change must have gone."""

    file: str
    line: int
    way: Way
    code: str = ""  # the condition or the name, as it is written
    span: Span = WHOLE_FILE
    hooks: tuple[Hook, ...] = ()  # any one of their marks shows it
    is_removed: bool = False  # it is of the old code
    is_optional: bool = False  # graphgate tries to see it, and a pass does not wait for it

    @property
    def is_on_other_build(self) -> bool:
        """Whether the other build has to show it. What is no longer assigned is read on ours."""
        return self.is_removed and self.way != "read"

    def is_met(self, marks: Marks) -> bool:
        """Say whether the build that has to show it recorded one of its marks."""
        return any(hook.mark in marks.get(hook.file, ()) for hook in self.hooks)


def lines_to_be_read(demands: list[Demand], file: str) -> set[int]:
    """Return the lines of a file's new side that assign something which has to be read."""
    lines: set[int] = set()
    for demand in demands:
        is_needed = not (demand.is_optional or demand.is_removed)
        if demand.file == file and demand.way == "read" and is_needed:
            lines.update(range(demand.span[0], demand.span[2] + 1))
    return lines


def with_lines(demands: list[Demand], lines: Lines) -> list[Demand]:
    """Return those of some unmet demands that hold a pass back, and one for each of these lines."""
    gaps = [demand for demand in demands if not demand.is_optional]
    for name, numbers in lines.items():
        gaps += [Demand(file=name, line=line, way="ran") for line in numbers]
    return gaps


def leading(gaps: list[Demand]) -> list[Demand]:
    """Put unmet demands in the order of the code, without those that others make plain.

    A line that did not run speaks for all else on it, and for the lines right after it.
    """
    not_run = {(gap.file, gap.is_removed, gap.line) for gap in gaps if gap.way == "ran"}
    kept = []
    for gap in sorted(gaps, key=lambda gap: (gap.is_removed, gap.file, gap.line)):
        line = gap.line - 1 if gap.way == "ran" else gap.line
        if (gap.file, gap.is_removed, line) not in not_run:
            kept.append(gap)
    return kept
