"""Edits to SGLang's package, as the benchmarks of `graphgate run --against main` make them."""

from dataclasses import dataclass, field
from pathlib import Path

import yaml

RELEASE = "1.0.1"


@dataclass(frozen=True)
class Replacement:
    """Puts `new` in place of the first `old` in a file, from `line` on."""

    file: str
    old: str
    new: str
    line: int = 1

    def made_in(self, text: str) -> str:
        """Return the file's text with the replacement. Raises ValueError if it has no `old`."""
        *earlier_lines, rest = text.split("\n", self.line - 1)
        if self.old not in rest:
            raise ValueError(f"{self.file} has no {self.old!r} from line {self.line} on")
        return "\n".join([*earlier_lines, rest.replace(self.old, self.new, 1)])


@dataclass(frozen=True)
class Edit:
    """One uncommitted change to a release, and how to measure it."""

    replacements: list[Replacement]
    release: str = RELEASE
    # These are committed to main first, to mend a bug that the release still has.
    on_main: list[Replacement] = field(default_factory=list)
    # These are asked first, to save time. What fails them would fail the whole run.
    probes: str | None = None
    bisect: bool = False  # whether to search for the guilty hunk too


def apply(package: Path, replacements: list[Replacement]) -> None:
    """Make the replacements in a package's files, one after the other."""
    for replacement in replacements:
        path = package / replacement.file
        path.write_text(replacement.made_in(path.read_text()))


def read_edits(path: Path, release: str = RELEASE) -> dict[str, Edit]:
    """Read a YAML file of edits by name. `release` is that of those which name none."""
    edits = {}
    for name, entry in yaml.safe_load(path.read_text()).items():
        edits[name] = Edit(
            replacements=[Replacement(**fields) for fields in entry["edits"]],
            release=entry.get("release", release),
            on_main=[Replacement(**fields) for fields in entry.get("on_main", ())],
            probes=entry.get("probes"),
            bisect=entry.get("bisect", False),
        )
    return edits
