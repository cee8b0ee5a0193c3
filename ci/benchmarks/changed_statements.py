"""How many of the statements that changed between two releases of SGLang do the twins run?

    python ci/benchmarks/changed_statements.py [FOLDER]

It prints the share for each folder. With a folder, such as mem_cache, it lists the functions there
that have most changed statements which no twin runs. What ran is read from configs/reach/, so it
launches nothing.

A statement counts if it is inside a function, in a file that both releases have. Files for other
vendors' devices are left out.
"""

import gc
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from graphgate.change.reach import folder, keys
from graphgate.change.reach.forecast import forecasts
from graphgate.change.reach.index import ReachIndex
from graphgate.change.source import Source
from graphgate.change.statements import Statement, read_statements
from graphgate.engine import builds

OLDER = "0.5.23"
NEWER = "1.0.1"
PACKAGES = ("srt", "kernels")
OTHER_VENDORS = re.compile(r"hardware_backend|(^|[/_])(npu|ascend|xpu|musa|mlx|rocm|aiter)[/_.]")
SPLIT_FOLDERS = ("layers", "kernels")  # these are so large that each folder in them gets a row
FEWEST_IN_A_ROW = 50
FUNCTIONS_SHOWN = 60


@dataclass(frozen=True)
class Changed:
    """A statement that the newer release added or altered."""

    file: str
    statement: Statement
    is_run: bool

    @property
    def folder(self) -> str:
        """Return the row of the table that it counts for."""
        return folder_of(self.file)


def folder_of(file: str) -> str:
    """Return the row of the table that a file counts for."""
    names = Path(file.removeprefix("srt/")).parent.parts
    if names and names[0] in SPLIT_FOLDERS:
        return "/".join(names[:2])
    return "/".join(names[:1]) or "srt"


def changed_in(older: list[Statement], newer: list[Statement]) -> Iterator[Statement]:
    """Yield the statements inside functions that only the newer version of a file has.

    One that only moved within the file has not changed.
    """
    unmatched = Counter(statement.words for statement in older)
    in_place = Counter(_with_function(statement) for statement in older)
    elsewhere = []
    for statement in newer:
        if in_place[_with_function(statement)]:
            in_place[_with_function(statement)] -= 1
            unmatched[statement.words] -= 1
        else:
            elsewhere.append(statement)
    for statement in elsewhere:
        if unmatched[statement.words]:
            unmatched[statement.words] -= 1
        elif statement.function and not statement.defines:
            yield statement


def _with_function(statement: Statement) -> tuple[str, tuple[str, ...]]:
    return keys.function_name(statement), statement.words


def run_in(file: str, source: Source, index: ReachIndex) -> set[Statement]:
    """Return the statements of a file that some twin is on record as running."""
    if not index.users(file):
        return set()
    by_statement = forecasts(index, file, source)
    return {statement for statement in source.statements if by_statement[statement].likely}


def changed_files(older: Path, newer: Path) -> Iterator[str]:
    """Yield the Python files that both packages have and that differ, but for other vendors'."""
    for package in PACKAGES:
        for path in sorted((newer / package).rglob("*.py")):
            file = path.relative_to(newer).as_posix()
            before = older / file
            if OTHER_VENDORS.search(file) or not before.exists():
                continue
            if before.read_bytes() != path.read_bytes():
                yield file


def all_changed(older: Path, newer: Path, index: ReachIndex) -> Iterator[Changed]:
    """Yield the changed statements of two packages, each with whether any twin runs it."""
    for file in changed_files(older, newer):
        source = Source((newer / file).read_bytes())
        run = run_in(file, source, index)
        before = read_statements((older / file).read_bytes())
        for statement in changed_in(before, source.statements):
            yield Changed(file, statement, statement in run)


def print_folders(changed: list[Changed]) -> None:
    totals = Counter(change.folder for change in changed)
    run = Counter(change.folder for change in changed if change.is_run)
    print("| Folder | Changed | Run |\n|---|---|---|")
    for name, total in totals.most_common():
        if total >= FEWEST_IN_A_ROW:
            print(f"| `{name}` | {total:,} | {run[name] / total:.1%} |")
    print(f"| All | {totals.total():,} | {run.total() / totals.total():.1%} |")


def print_not_run(changed: list[Changed], name: str) -> None:
    """Print a folder's files, and then its functions, by how much of them no twin runs."""
    by_file: Counter[str] = Counter()
    by_function: Counter[str] = Counter()
    for change in changed:
        if change.folder == name and not change.is_run:
            by_file[change.file] += 1
            by_function[f"{change.file} {keys.function_name(change.statement)}"] += 1
    for place, count in [*by_file.most_common(), *by_function.most_common(FUNCTIONS_SHOWN)]:
        print(f"{count:5} {place}")


def main(names: list[str]) -> None:
    gc.disable()  # millions of tokens stay alive, and walking them would take most of the time
    older = builds.resolve(f"sglang=={OLDER}", None).package
    newer = builds.resolve(f"sglang=={NEWER}", None).package
    changed = list(all_changed(older, newer, ReachIndex(folder.SHIPPED.read_all())))
    print_folders(changed)
    for name in names:
        print_not_run(changed, name)


if __name__ == "__main__":
    main(sys.argv[1:])
