"""Splits a Python file into statements, each of which knows its words and its neighbours."""

import io
import tokenize
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

_LAYOUT = (tokenize.COMMENT, tokenize.NL, tokenize.ENCODING, tokenize.ENDMARKER)
_TRITON = ("@", "triton", ".", "jit")
_KERNEL_DECORATORS = {"jit", "njit", "kernel", "prim_func"}  # of TileLang, CuTe, Numba and others
_FOR_TYPE_CHECKERS = ("ifTYPE_CHECKING:", "iftyping.TYPE_CHECKING:")  # without their spaces
_LATER_CLAUSES = ("else", "elif", "except", "finally")


@dataclass(eq=False, repr=False)
class Statement:
    """One logical line. For an `if`, a `def` and the like, it is the header, and has a `body`."""

    tokens: list[tokenize.TokenInfo]
    parent: "Statement | None"  # the header of its block
    before: "Statement | None"  # in the same block
    after: "Statement | None" = None
    body: list["Statement"] = field(default_factory=list)

    def __repr__(self) -> str:
        """Leave out its neighbours, as theirs would repeat the whole file many times over."""
        return f"<Statement on line {self.line}: {' '.join(self.words)}>"

    @cached_property
    def words(self) -> tuple[str, ...]:
        """The text of each of its tokens, punctuation included."""
        return tuple(token.string for token in self.tokens)

    @cached_property
    def depth(self) -> int:
        """How many blocks it lies in."""
        if not self.parent:
            return 0
        return self.parent.depth + 1

    @property
    def line(self) -> int:
        """The number of its first line."""
        return self.tokens[0].start[0]

    @cached_property
    def words_by_line(self) -> dict[int, tuple[str, ...]]:
        """Its words on each of its lines. A string of several lines has a piece on each."""
        by_line: dict[int, tuple[str, ...]] = {}
        for token in self.tokens:
            for line, piece in enumerate(token.string.split("\n"), token.start[0]):
                by_line[line] = (*by_line.get(line, ()), piece)
        return by_line

    @property
    def is_def(self) -> bool:
        return self.words[0] == "def" or self.words[:2] == ("async", "def")

    @property
    def is_class(self) -> bool:
        return self.words[0] == "class"

    @property
    def is_decorator(self) -> bool:
        return self.words[0] == "@"

    @property
    def is_top_level_import(self) -> bool:
        """Whether it is an import outside every function. It may be in an `if` or a `try`."""
        return self.words[0] in ("import", "from") and not self.function

    @property
    def is_later_clause(self) -> bool:
        """Whether it carries on the statement before it, as `else` and `except` do."""
        return self.words[0] in _LATER_CLAUSES

    @property
    def next_clause(self) -> "Statement | None":
        """The `else`, `elif`, `except` or `finally` that follows it, if one does."""
        if self.after and self.after.is_later_clause:
            return self.after
        return None

    @property
    def name(self) -> str:
        """The name of the function or class which it defines."""
        if self.words[0] == "async":
            return self.words[2]
        return self.words[1]

    @property
    def decorators(self) -> list["Statement"]:
        """The decorators above it, from the top."""
        if self.before and self.before.is_decorator:
            return [*self.before.decorators, self.before]
        return []

    @cached_property
    def defines(self) -> "Statement | None":
        """The `def` that this is, or that it decorates."""
        if self.is_decorator and self.after:
            return self.after.defines
        if self.is_def:
            return self
        return None

    @cached_property
    def function(self) -> "Statement | None":
        """The `def` of the innermost function to which it belongs."""
        if self.defines:
            return self.defines
        if self.parent:
            return self.parent.function
        return None

    @cached_property
    def compiler(self) -> Literal["triton", "other"] | None:
        """What compiles the function to which it belongs. Only Triton's kernels run on a CPU."""
        decorators = self.defines.decorators if self.defines else []
        if any(decorator.words[: len(_TRITON)] == _TRITON for decorator in decorators):
            return "triton"
        if any(_KERNEL_DECORATORS.intersection(decorator.words) for decorator in decorators):
            return "other"
        if self.parent:
            return self.parent.compiler
        return None


def code_of(statements: list[Statement]) -> list[tuple[int, tuple[str, ...]]]:
    """Return the depth and the words of each statement."""
    return [(statement.depth, statement.words) for statement in statements]


def read_statements(content: bytes) -> list[Statement]:
    """Return a file's statements in order, without docstrings and what only type checkers read."""
    statements: list[Statement] = []
    for_type_checkers: set[Statement] = set()
    open_headers: list[Statement | None] = [None]  # None stands for the file itself
    last_in_block: dict[Statement | None, Statement] = {}  # by the block's header
    statement = None
    tokens: list[tokenize.TokenInfo] = []
    for token in tokenize.tokenize(io.BytesIO(content).readline):
        if token.type == tokenize.INDENT:
            open_headers.append(statement)
        elif token.type == tokenize.DEDENT:
            open_headers.pop()
        elif token.type == tokenize.NEWLINE:
            parent = open_headers[-1]
            statement = Statement(tokens, parent, before=last_in_block.get(parent))
            tokens = []
            if parent in for_type_checkers or "".join(statement.words) in _FOR_TYPE_CHECKERS:
                for_type_checkers.add(statement)
            elif not _is_docstring(statement):
                _link(statement)
                statements.append(statement)
                last_in_block[parent] = statement
        elif token.type not in _LAYOUT:
            tokens.append(token)
    return statements


def _is_docstring(statement: Statement) -> bool:
    """Say whether a statement is nothing but a string, wherever it stands."""
    return all(token.type == tokenize.STRING for token in statement.tokens)


def _link(statement: Statement) -> None:
    """Make a new statement known to the one before it, and to its block's header."""
    if statement.before:
        statement.before.after = statement
    if statement.parent:
        statement.parent.body.append(statement)
