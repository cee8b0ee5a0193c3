"""One side of a changed file, as those who make demands on it need it."""

import ast
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from graphgate.change.evidence.demands import Demand, Hook, Way
from graphgate.change.evidence.meaning import Wording
from graphgate.change.evidence.parts import Part, span_of
from graphgate.change.source import Source

_LONGEST_CODE = 70  # characters that a verdict quotes


@dataclass(frozen=True)
class Side:
    """The old or the new version of a file, with the wording of both sides of the whole change."""

    file: str
    source: Source
    is_removed: bool
    written_lines: Collection[int]  # the old side has none
    wording: Wording
    other: Wording

    def demand(
        self,
        way: Way,
        node: ast.expr | ast.stmt,
        *hooks: Hook,
        code: str = "",
        is_optional: bool = False,
    ) -> Demand:
        """Make a demand on some code of this file. It is quoted, unless `code` gives its words."""
        code = code or ast.unparse(node).partition("\n")[0]
        if len(code) > _LONGEST_CODE:
            code = f"{code[: _LONGEST_CODE - 3]}..."
        return Demand(
            file=self.file,
            line=self._line_of(node),
            way=way,
            code=code,
            span=span_of(node),
            hooks=hooks,
            is_removed=self.is_removed,
            is_optional=is_optional,
        )

    def _line_of(self, node: ast.expr | ast.stmt) -> int:
        """Return a line that counts as changed in a node's statement, and its own if that does."""
        if node.lineno in self.written_lines:
            return node.lineno
        statement = self.source.by_line[node.lineno]
        written = [line for line in statement.words_by_line if line in self.written_lines]
        return min(written, default=statement.line)

    def of_part(self, way: Way, part: Part, *, is_optional: bool = False) -> Demand:
        """Demand that one part of a statement goes this way."""
        hook = Hook.at(self.file, way, span_of(part.node), is_tested=part.is_tested)
        return self.demand(way, part.node, hook, is_optional=is_optional)

    def shown_by(self, way: Way, node: ast.expr, block: list[ast.stmt]) -> Iterator[Demand]:
        """Demand something of `node` that is shown when a block runs, unless that is only text."""
        for statement in self.source.statements_on([each.lineno for each in block]).values():
            mark = self.source.marks(statement)[0]
            yield self.demand(way, node, Hook(file=self.file, way="ran", mark=mark))
            return
