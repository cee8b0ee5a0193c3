"""The hunks of a change, and the files as they are with only some of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from graphgate.change.lines import Change, Marks, differing_files
from graphgate.change.names import Names
from graphgate.change.statements import Source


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
        return range(self.start + 1, self.start + 1 + len(self.added))

    @property
    def text(self) -> list[str]:
        rows = [*(b"-" + line for line in self.removed), *(b"+" + line for line in self.added)]
        return [row.decode(errors="replace").rstrip() for row in rows]


class Hunks:
    def __init__(self, old: Path, new: Path) -> None:
        self._sides = {name: (before, after) for name, before, after in differing_files(old, new)}
        self.all: list[Hunk] = []
        for name, (before, after) in self._sides.items():
            then, now = (tuple((side or b"").splitlines(True)) for side in (before, after))
            if before is None or after is None or not name.endswith(".py"):
                self.all.append(Hunk(name, 0, then, now))
                continue
            for kind, i1, i2, j1, j2 in SequenceMatcher(None, then, now).get_opcodes():
                if kind != "equal":
                    self.all.append(Hunk(name, j1, then[i1:i2], now[j1:j2]))

    def without(self, undone: Iterable[Hunk]) -> dict[str, bytes | None]:
        """The files of these hunks, with them undone. None is a file that is then not there."""
        contents: dict[str, bytes | None] = {}
        for hunk in sorted(undone, key=lambda hunk: -hunk.start):
            before, after = self._sides[hunk.file]
            lines = (contents.get(hunk.file, after) or b"").splitlines(True)
            lines[hunk.start : hunk.start + len(hunk.added)] = hunk.removed
            contents[hunk.file] = None if before is None else b"".join(lines)
        return contents

    def changes_code(self, hunk: Hunk) -> bool:
        """And not only comments, docstrings or line breaks."""
        after, undone = self._sides[hunk.file][1], self.without([hunk])[hunk.file]
        if after is None or undone is None or not hunk.file.endswith(".py"):
            return True
        try:
            return Source(undone).code != Source(after).code
        except (SyntaxError, ValueError):
            return True

    def can_stand_without(self, undone: Iterable[Hunk]) -> bool:
        """Whether each file still compiles, and lacks no name that both of its sides have."""
        for name, content in self.without(undone).items():
            if not name.endswith(".py"):
                continue
            try:
                lacking = Names(content or b"").undefined
                for side in self._sides[name] if lacking else ():
                    lacking -= Names(side or b"").undefined
            except (SyntaxError, ValueError):
                return False
            if lacking:
                return False
        return True


def never_ran(hunk: Hunk, change: Change, marks: Marks) -> bool:
    """Only where that is known. A deletion has no line of its own."""
    file = change.files.get(hunk.file)
    if not file or hunk.file in change.unchecked:
        return False
    ran, own = file.ran(marks.get(hunk.file, set())), file.lines.keys() & hunk.lines
    return not ran or bool(own and ran.isdisjoint(own))
