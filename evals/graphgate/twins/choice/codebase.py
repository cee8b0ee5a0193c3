"""One build's files, each with the variants that should run its statements. They are read once."""

import ast
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from graphgate.change.evidence import parts
from graphgate.change.evidence.parts import Part, name_in
from graphgate.change.reach.forecast import Forecast, forecasts
from graphgate.change.reach.index import ReachIndex, is_of_one_model
from graphgate.change.reach.record import Candidates
from graphgate.change.searching import PackageSearch
from graphgate.change.source import Source, source_if_sound
from graphgate.change.statements import Statement
from graphgate.engine import knobs
from graphgate.engine.knobs import Knob

_MOST_USERS = 4  # files that are read for one name
_COMMON = 60  # files that have one name


@dataclass(frozen=True)
class File:
    """A file of one build."""

    name: str
    source: Source
    reach: ReachIndex
    written: Collection[int]  # the lines that the change wrote

    @cached_property
    def forecasts(self) -> dict[Statement, Forecast]:
        return forecasts(self.reach, self.name, self.source, self.written)

    def forecast(self, line: int) -> Forecast | None:
        """Return the forecast for a line. There is none for a docstring, or an unused file."""
        if self.reach.is_unused(self.name) or line not in self.source.by_line:
            return None
        return self.forecasts[self.source.by_line[line]]

    def has_any(self, node: ast.stmt, lines: Collection[int]) -> bool:
        """Say whether any of these lines is a statement's own, and not one of its block."""
        end = node.body[0].lineno if hasattr(node, "body") else (node.end_lineno or 0) + 1
        return any(line in lines for line in range(node.lineno, max(end, node.lineno + 1)))


class Codebase:
    """The old or the new build."""

    def __init__(
        self, package: Path, reach: ReachIndex, written: Mapping[str, Collection[int]]
    ) -> None:
        """`written` has the lines that the change wrote in it, by file."""
        self.package = package
        self._reach = reach
        self._written = written
        self._search = PackageSearch(package)
        self._files: dict[str, File] = {}
        self._texts: dict[str, dict[str, str]] = {}  # by a word in them

    @cached_property
    def knobs(self) -> dict[str, Knob]:
        return knobs.in_package(self.package)

    def file(self, name: str) -> File:
        """Read a file. One that the build lacks has no statements."""
        if name not in self._files:
            path = self.package / name
            source = source_if_sound(path.read_bytes() if path.is_file() else None)
            self._files[name] = File(name, source, self._reach, self._written.get(name, ()))
        return self._files[name]

    def files_with(self, word: str) -> dict[str, str]:
        """Return the texts of the files that have a word, up to one more than makes it common."""
        if word not in self._texts:
            self._texts[word] = dict(itertools.islice(self._search.files_with(word), _COMMON + 1))
        return self._texts[word]

    def places(
        self,
        word: str,
        pattern: str,
        home: str,
        most_files: int,
        among: Callable[[str], bool] = bool,
    ) -> Iterator[tuple[File, ast.stmt]]:
        """Yield the statements with a line that matches a pattern, which has this word in it.

        Those of the file `home` come first, and then those of files that some twin uses.
        """
        matches = re.compile(pattern).search
        texts = self.files_with(word)
        if len(texts) > _COMMON:  # another file most likely means something else by it
            texts = {home: self._search.text_of(home)}
        lines_by_file: dict[str, list[int]] = {}
        for name in sorted(filter(among, texts), key=lambda name: self._distance(name, home)):
            rows = enumerate(texts[name].split("\n"), 1)
            lines = [line for line, row in rows if word in row and matches(row)]
            if lines and len(lines_by_file) < most_files:
                lines_by_file[name] = lines
        for name, lines in lines_by_file.items():
            file = self.file(name)
            for node in file.source.nodes_on(lines):
                yield file, node

    def _distance(self, name: str, home: str) -> tuple[bool, ...]:
        return name != home, not self._reach.users(name), is_of_one_model(name)

    def users_of(self, word: str, home: str, *, in_models: bool) -> list[Candidates]:
        """Return who runs each place that shows a use for a name.

        That is a block which needs it to be set, a statement that sets it, or a model's own code.
        """

        def is_wanted(name: str) -> bool:
            return bool(self._reach.users(name)) and (is_of_one_model(name) or not in_models)

        groups = []
        for file, node in self.places(word, rf"\b{word}\b", home, _MOST_USERS, is_wanted):
            is_set = word in map(name_in, getattr(node, "targets", ()))
            if isinstance(node, ast.If) and _needs(node.test, word):
                node = node.body[0]
            elif not (is_set or is_of_one_model(file.name)):
                continue
            forecast = file.forecast(node.lineno)
            if forecast and forecast.likely and file.source.function_of(node):
                groups.append(forecast.likely)
        return groups


def _needs(test: ast.expr, word: str) -> bool:
    """Say whether a test can be true only if a name is true, or holds something."""
    for part in parts.of_test(Part("compound", test)):
        if part.role != "condition" or part.operator == "or":
            continue
        is_about_none = ast.unparse(part.node).endswith(" is None")
        if word in map(name_in, ast.walk(part.node)) and is_about_none == part.is_negated:
            return True
    return False
