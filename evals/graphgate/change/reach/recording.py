"""Makes a variant's record from the marks that its server left for every file of SGLang."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from graphgate.change.lines import Marks
from graphgate.change.reach import keys
from graphgate.change.reach.record import MODULE, UNUSED, FileReach, Skip, Skips, VariantReach
from graphgate.change.source import ANY_CALL, Source
from graphgate.change.statements import Statement


class Recorder:
    """Makes the records of one release. It reads each file once, however many variants use it."""

    def __init__(self, package: Path, release: str) -> None:
        self._package = package
        self.release = release
        self._sources: dict[str, Source] = {}
        self.files = sorted(path.relative_to(package).as_posix() for path in package.rglob("*.py"))

    def record(self, marks: Marks) -> VariantReach:
        """Make the record of the variant that left these marks."""
        files = {}
        for name, marks_of_file in marks.items():
            source = self._source(name)
            # A server imports many files that it has no use for.
            if ANY_CALL in marks_of_file or not source.has_functions:
                files[name] = _file_reach(source, marks_of_file)
        used_folders: set[PurePosixPath] = set()
        for name in files:
            used_folders.update(PurePosixPath(name).parents)
        for name in self.files:
            if name not in files:
                files[_widest_unused_path(name, used_folders)] = UNUSED
        return VariantReach(self.release, files)

    def _source(self, name: str) -> Source:
        if name not in self._sources:
            self._sources[name] = Source((self._package / name).read_bytes())
        return self._sources[name]


def _widest_unused_path(name: str, used_folders: set[PurePosixPath]) -> str:
    """Return the highest folder around an unused file that is all unused, or else that file."""
    for folder in reversed(PurePosixPath(name).parents[:-1]):
        if folder not in used_folders:
            return f"{folder}/"
    return name


def _file_reach(source: Source, marks: set[int]) -> FileReach:
    by_function: dict[str, list[Statement]] = defaultdict(list)
    for statement in source.statements:
        by_function[keys.function_name(statement)].append(statement)
    calls: dict[str, Skips] = {MODULE: ()}
    for name, statements in by_function.items():
        ran = _statements_that_ran(statements, source, marks)
        if ran:
            calls[name] = _skips(statements, ran)
    defined = frozenset(keys.function_key(name) for name in [MODULE, *by_function])
    return FileReach(calls, defined)


def _statements_that_ran(
    statements: list[Statement], source: Source, marks: set[int]
) -> set[Statement]:
    """Pick those with marks, and those that lead to them, as Python does not mark every line."""
    ran: set[Statement] = set()
    for statement in reversed(statements):
        if statement in ran or marks.issuperset(source.marks(statement)):
            ran.add(statement)
            earlier = keys.leads_to(statement)
            if earlier:
                ran.add(earlier)
    return ran


def _skips(statements: list[Statement], ran: set[Statement]) -> Skips:
    """Find where a function stopped running, and how far each such part goes."""
    start_of: dict[Statement, Statement] = {}  # for each skipped one, the first of its part
    last_line: dict[Statement, int] = {}  # by the first statement of a part
    for statement in statements:
        if statement in ran or statement.defines:
            continue
        earlier = keys.leads_to(statement)
        start = statement
        if earlier and earlier in start_of:
            start = start_of[earlier]
        start_of[statement] = start
        last_line[start] = max(statement.words_by_line)
    # Statements with like words before them share a key. If one of them ran, that counts for all.
    keys_that_ran = set()
    for statement in ran:
        if not statement.defines:
            keys_that_ran.add(keys.statement_key(statement))
    skips = []
    for start, last in last_line.items():
        key = keys.statement_key(start)
        if key not in keys_that_ran:
            def_line = start.function.line if start.function else 0
            skips.append(Skip(start.line - def_line, last - def_line, key))
    return tuple(skips)
