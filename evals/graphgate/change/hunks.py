"""The hunks of a change, and the files as they are with only some of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from graphgate.change.difference import ChangedFile, Difference
from graphgate.change.lines import Change, Marks
from graphgate.change.names import Names
from graphgate.change.source import Source


@dataclass(frozen=True)
class Hunk:
    """A run of lines that differ. A file that is new, deleted or not Python is one hunk."""

    file: str
    start: int  # how many lines of the new file come before it
    removed: tuple[bytes, ...]
    added: tuple[bytes, ...]

    @property
    def name(self) -> str:
        return f"{self.file}:{self.start + 1}"

    @property
    def lines(self) -> range:
        """The numbers of its lines in the new file."""
        return range(self.start + 1, self.start + 1 + len(self.added))

    @property
    def text(self) -> list[str]:
        """Its rows, as a diff shows them."""
        rows = []
        for sign, lines in (("-", self.removed), ("+", self.added)):
            for line in lines:
                rows.append(sign + line.decode(errors="replace").rstrip())
        return rows


class Hunks:
    """All the hunks of a change, any of which can be undone."""

    def __init__(self, difference: Difference) -> None:
        self._files = difference.files
        self.all: list[Hunk] = []
        for file in difference.files.values():
            self.all += _hunks_of(file)

    def without(self, undone: Iterable[Hunk]) -> dict[str, bytes | None]:
        """Return the files of these hunks with them undone. None is a file that is then gone."""
        contents: dict[str, bytes | None] = {}
        # From the bottom up, so that undoing one does not move the others.
        for hunk in sorted(undone, key=lambda hunk: -hunk.start):
            file = self._files[hunk.file]
            if file.before is None:
                contents[hunk.file] = None
                continue
            lines = list(_lines_of(contents.get(hunk.file, file.after)))
            lines[hunk.start : hunk.start + len(hunk.added)] = hunk.removed
            contents[hunk.file] = b"".join(lines)
        return contents

    def changes_code(self, hunk: Hunk) -> bool:
        """Say whether a hunk changes more than comments, docstrings and line breaks."""
        file = self._files[hunk.file]
        undone = self.without([hunk])[hunk.file]
        if file.after is None or undone is None or not file.is_python:
            return True
        try:
            return Source(undone).code != Source(file.after).code
        except (SyntaxError, ValueError):
            return True

    def can_stand_without(self, undone: Iterable[Hunk]) -> bool:
        """Say whether each file still compiles and has its names, with these hunks undone."""
        for name, content in self.without(undone).items():
            file = self._files[name]
            if file.is_python and not _is_sound(content, file):
                return False
        return True


def never_ran(hunk: Hunk, change: Change, marks: Marks) -> bool:
    """Say whether a hunk is known not to have run."""
    file = change.files.get(hunk.file)
    if not file or hunk.file in change.unchecked:
        return False
    ran = file.ran(marks.get(hunk.file, set()))
    if not ran:
        return True
    lines_of_hunk = file.lines.keys() & hunk.lines
    if not lines_of_hunk:  # a deletion has no line of its own, so it may have run
        return False
    return ran.isdisjoint(lines_of_hunk)


def _hunks_of(file: ChangedFile) -> list[Hunk]:
    old = _lines_of(file.before)
    new = _lines_of(file.after)
    if file.before is None or file.after is None or not file.is_python:
        return [Hunk(file.name, 0, old, new)]
    hunks = []
    matcher = SequenceMatcher(None, old, new)
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            hunks.append(Hunk(file.name, new_start, old[old_start:old_end], new[new_start:new_end]))
    return hunks


def _lines_of(content: bytes | None) -> tuple[bytes, ...]:
    return tuple((content or b"").splitlines(keepends=True))


def _is_sound(content: bytes | None, file: ChangedFile) -> bool:
    """Say whether a mix of a file's two sides compiles, and lacks no name that both sides have."""
    try:
        undefined = Names(content or b"").undefined
        if undefined:
            undefined -= Names(file.before or b"").undefined
            undefined -= Names(file.after or b"").undefined
    except (SyntaxError, ValueError):
        return False
    return not undefined
