"""A Python file as a list of statements, and the marks which show that each one ran.

A mark is what the recorder in a server notes of a file: a line's number when that line runs, the
negative of a function's first line when it is called, and ANY_CALL when any function is.
"""

import io
import tokenize
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from types import CodeType

from graphgate.change import harmless

ANY_CALL = 0
_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.ENCODING, tokenize.ENDMARKER)
_KERNEL_DECORATORS = {"jit", "njit", "kernel", "prim_func"}  # Triton, TileLang, CuTe and Numba
_FOR_TYPES = ("ifTYPE_CHECKING:", "iftyping.TYPE_CHECKING:")
_LATER_CLAUSES = ("else", "elif", "except", "finally")


@dataclass(eq=False)
class Statement:
    """One logical line. That of a compound statement is its header."""

    tokens: list[tokenize.TokenInfo]
    parent: "Statement | None"
    before: "Statement | None"  # in the same block
    after: "Statement | None" = None
    body: list["Statement"] = field(default_factory=list)

    @cached_property
    def words(self) -> tuple[str, ...]:
        return tuple(token.string for token in self.tokens)

    @cached_property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def line(self) -> int:
        return self.tokens[0].start[0]

    @cached_property
    def words_by_line(self) -> dict[int, tuple[str, ...]]:
        by_line: dict[int, tuple[str, ...]] = {}
        for token in self.tokens:
            for line, piece in enumerate(token.string.split("\n"), token.start[0]):
                by_line[line] = (*by_line.get(line, ()), piece)
        return by_line

    @property
    def is_def(self) -> bool:
        return "def" in self.words[:2] and self.words[0] in ("def", "async")

    @property
    def name(self) -> str:
        """That of the function or class which it defines."""
        return self.words[2 if self.words[0] == "async" else 1]

    @property
    def is_later_clause(self) -> bool:
        return self.words[0] in _LATER_CLAUSES

    @property
    def decorators(self) -> list["Statement"]:
        if self.before and self.before.words[0] == "@":
            return [*self.before.decorators, self.before]
        return []

    @cached_property
    def defines(self) -> "Statement | None":
        """The `def` that this is, or that it decorates."""
        if self.words[0] == "@" and self.after:
            return self.after.defines
        return self if self.is_def else None

    @cached_property
    def function(self) -> "Statement | None":
        """The `def` of the innermost function to which it belongs."""
        return self.defines or (self.parent.function if self.parent else None)

    @cached_property
    def is_in_kernel(self) -> bool:
        for decorator in self.defines.decorators if self.defines else ():
            if _KERNEL_DECORATORS.intersection(decorator.words):
                return True
        return bool(self.parent and self.parent.is_in_kernel)


class Source:
    def __init__(self, content: bytes) -> None:
        """Raises SyntaxError or ValueError if it is not Python."""
        with warnings.catch_warnings(action="ignore"):
            self._executable = _lines_of(compile(content, "", "exec", dont_inherit=True))
        self._content = content
        self.statements = _statements(content)
        self._has_functions = any(statement.is_def for statement in self.statements)

    @property
    def code(self) -> list[tuple[object, ...]]:
        """What it says, without its comments, docstrings and line breaks."""
        return [(statement.depth, *statement.words) for statement in self.statements]

    @cached_property
    def by_line(self) -> dict[int, Statement]:
        return {line: one for one in self.statements for line in one.words_by_line}

    @cached_property
    def harmless(self) -> set[int]:
        """The lines that only log, raise or count metrics."""
        return harmless.lines_of(self._content)

    def is_executable(self, line: int) -> bool:
        return line in self._executable

    def marks(self, statement: Statement, line: int | None = None) -> list[int]:
        """Those that must all be recorded for it, or for this line of it, to count as run."""
        if function := statement.defines:
            return [-(function.decorators or [function])[0].line]
        return self.marks_of_place(statement, line)

    def marks_of_place(self, statement: Statement, line: int | None = None) -> list[int]:
        """That execution came to this place. For a `def`, that is not a call."""
        line = line or self._first_line(statement)
        if not line:  # such as `else:`
            neighbour = statement.body[0] if statement.body else statement.after
            if neighbour:
                return self.marks_of_place(neighbour)
            holder = statement.parent
            while holder and not (holder.defines or self._first_line(holder)):  # as in dead code
                holder = holder.parent
            return self.marks(holder) if holder else [ANY_CALL]
        # A server imports many files that it has no use for.
        is_on_import = not (statement.parent and statement.parent.function)
        return [line, ANY_CALL] if is_on_import and self._has_functions else [line]

    def _first_line(self, statement: Statement) -> int | None:
        return next(filter(self.is_executable, statement.words_by_line), None)


def source_if_sound(content: bytes | None) -> Source:
    """For the old side of a change. A file that was missing or broken had no statements."""
    try:
        return Source(content or b"")
    except (SyntaxError, ValueError):
        return Source(b"")


def _lines_of(code: CodeType) -> set[int]:
    lines = {line for _, _, line in code.co_lines() if line}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            lines |= _lines_of(constant)
    return lines


def _statements(content: bytes) -> list[Statement]:
    """Without docstrings, and what is there only for a type checker."""
    statements, tokens = list[Statement](), list[tokenize.TokenInfo]()
    parents, latest = list[Statement | None]([None]), dict[Statement | None, Statement]()
    statement, for_types = None, set[Statement | None]()
    for token in tokenize.tokenize(io.BytesIO(content).readline):
        if token.type == tokenize.INDENT:
            parents.append(statement)
        elif token.type == tokenize.DEDENT:
            parents.pop()
        elif token.type == tokenize.NEWLINE:
            statement, tokens = Statement(tokens, parents[-1], latest.get(parents[-1])), []
            if statement.parent in for_types or "".join(statement.words) in _FOR_TYPES:
                for_types.add(statement)
            elif any(own.type != tokenize.STRING for own in statement.tokens):
                if statement.before:
                    statement.before.after = statement
                if statement.parent:
                    statement.parent.body.append(statement)
                statements.append(statement)
                latest[statement.parent] = statement
        elif token.type not in _LAYOUT:
            tokens.append(token)
    return statements
