"""A Python file as a list of statements, and the marks which show that each one ran.

A mark is what the recorder in a server notes of a file: a line's number when that line runs, the
negative of a function's first line when it is called, and ANY_CALL when any function is.
"""

import ast
import warnings
from collections.abc import Iterable
from functools import cached_property, lru_cache
from types import CodeType

from graphgate.change import harmless
from graphgate.change.statements import Statement, code_of, read_statements

ANY_CALL = 0
WAS_FALSE = 10**6  # added to the line of an `if` in a Triton kernel, when its test was false
LEAVES = (ast.Return, ast.Continue, ast.Break)  # the statements that leave a block early
Def = ast.FunctionDef | ast.AsyncFunctionDef


class Source:
    """One version of a Python file."""

    def __init__(self, content: bytes) -> None:
        """Read it. Raises SyntaxError or ValueError if it is not Python."""
        with warnings.catch_warnings(action="ignore"):
            self.compiled = compile(content, "", "exec", dont_inherit=True)
        self._content = content

    @cached_property
    def statements(self) -> list[Statement]:
        return read_statements(self._content)

    @cached_property
    def has_functions(self) -> bool:
        return any(statement.is_def for statement in self.statements)

    @cached_property
    def _executable(self) -> set[int]:
        return _executable_lines(self.compiled)

    @property
    def code(self) -> list[tuple[int, tuple[str, ...]]]:
        """What it says without comments, docstrings and line breaks: each depth and its words."""
        return code_of(self.statements)

    @cached_property
    def by_line(self) -> dict[int, Statement]:
        """The statement on each line that has one."""
        by_line = {}
        for statement in self.statements:
            for line in statement.words_by_line:
                by_line[line] = statement
        return by_line

    @cached_property
    def harmless(self) -> set[int]:
        """The lines that only log, raise or count metrics."""
        return harmless.lines_of(self._content)

    @cached_property
    def tree(self) -> ast.Module:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(self._content)

    @cached_property
    def holders(self) -> dict[ast.AST, ast.AST]:
        """Each statement of the tree, with the node in whose block it stands."""
        holders = {}
        waiting: list[ast.AST] = [self.tree]
        while waiting:
            node = waiting.pop()
            for child in blocks_of(node):
                holders[child] = node
                waiting.append(child)
        return holders

    def nodes_of(self, statements: Iterable[Statement]) -> list[ast.stmt]:
        """Return the nodes of the tree for some statements. An `else` has none."""
        lines: set[int] = set()
        for statement in statements:
            lines.update(statement.words_by_line)
        nodes = [node for node in self.holders if isinstance(node, ast.stmt)]
        return sorted((node for node in nodes if _heads(node, lines)), key=lambda n: n.lineno)

    def nodes_on(self, lines: Iterable[int]) -> list[ast.stmt]:
        """Return the innermost statement on each of these lines, each once and in order."""
        nodes: dict[ast.stmt, None] = {}
        for line in sorted(lines):
            holder: ast.AST = self.tree
            inner = None
            while True:
                children = [child for child in blocks_of(holder) if _has_line(child, line)]
                if not children:
                    break
                holder = children[0]
                inner = holder if isinstance(holder, ast.stmt) else inner
            if inner:
                nodes[inner] = None
        return list(nodes)

    def function_of(self, node: ast.AST) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
        """Return the function in whose own body a statement stands, and not in a class's."""
        holder: ast.AST | None = self.holders[node]
        while holder and not isinstance(holder, ast.ClassDef):
            if isinstance(holder, ast.FunctionDef | ast.AsyncFunctionDef):
                return holder
            holder = self.holders.get(holder)
        return None

    def block_of(self, node: ast.stmt) -> list[ast.stmt]:
        """Return the block in which a statement stands."""
        holder = self.holders[node]
        blocks = [getattr(holder, field, []) for field in ("body", "orelse", "finalbody")]
        return next(block for block in blocks if node in block)

    def after(self, node: ast.stmt) -> list[ast.stmt]:
        """Return the statements that follow one in its block."""
        block = self.block_of(node)
        return block[block.index(node) + 1 :]

    def is_in_a_kernel(self, node: ast.stmt) -> bool:
        return bool(self.by_line[node.lineno].compiler)

    def statements_on(self, lines: list[int]) -> dict[int, Statement]:
        """Return the statement on each of these lines that has one."""
        statements = {}
        for line in lines:
            if line in self.by_line:
                statements[line] = self.by_line[line]
        return statements

    def is_executable(self, line: int) -> bool:
        return line in self._executable

    def marks(self, statement: Statement, line: int | None = None) -> list[int]:
        """Return the marks that must all be recorded for a statement, or one line of it, to count.

        A `def` and its decorators count when the function is called.
        """
        function = statement.defines
        if not function:
            return self.marks_of_place(statement, line)
        if function.decorators:
            return [-function.decorators[0].line]
        return [-function.line]

    def marks_of_place(self, statement: Statement, line: int | None = None) -> list[int]:
        """Return the marks which show that execution came to a statement, even if it is a `def`."""
        if line is None:
            line = self._first_executable_line(statement)
        if line is None:
            return self._marks_of_a_neighbour(statement)
        runs_on_import = not (statement.parent and statement.parent.function)
        if runs_on_import and self.has_functions:
            return [line, ANY_CALL]  # a server imports many files that it has no use for
        return [line]

    def _marks_of_a_neighbour(self, statement: Statement) -> list[int]:
        """Return the marks for a statement that has no code of its own, such as `else:`."""
        if statement.body:
            return self.marks_of_place(statement.body[0])
        if statement.after:
            return self.marks_of_place(statement.after)
        holder = statement.parent
        while holder:  # in dead code, the headers above it may have no code either
            if holder.defines or self._first_executable_line(holder):
                return self.marks(holder)
            holder = holder.parent
        return [ANY_CALL]

    def _first_executable_line(self, statement: Statement) -> int | None:
        for line in statement.words_by_line:
            if self.is_executable(line):
                return line
        return None


@lru_cache(maxsize=64)
def source_of(content: bytes) -> Source:
    """Read a file, or return what was read of it before. Raises as `Source` does."""
    return Source(content)


def source_if_sound(content: bytes | None) -> Source:
    """Read the old side of a change. A file that was missing or broken had no statements."""
    try:
        return source_of(content or b"")
    except (SyntaxError, ValueError):
        return Source(b"")


def blocks_of(node: ast.AST) -> list[ast.AST]:
    """Return the statements and the clauses directly under a statement, a clause or a module."""
    children: list[ast.AST] = []
    for field in ("body", "orelse", "handlers", "finalbody", "cases"):
        children += getattr(node, field, ())
    return children


def _heads(node: ast.stmt, lines: set[int]) -> bool:
    """Say whether a statement, a class's decorator or a case starts on one of these lines."""
    starts = [node.lineno, *(case.pattern.lineno for case in getattr(node, "cases", ()))]
    if isinstance(node, ast.ClassDef):
        starts += [decorator.lineno for decorator in node.decorator_list]
    return not lines.isdisjoint(starts)


def _has_line(node: ast.AST, line: int) -> bool:
    """Say whether a statement, with its decorators, or a clause, lies on a line."""
    if isinstance(node, ast.match_case):
        return node.pattern.lineno <= line <= (node.body[-1].end_lineno or 0)
    starts = [node, *getattr(node, "decorator_list", ())]
    first = min(getattr(each, "lineno", 0) for each in starts)
    return bool(first <= line <= getattr(node, "end_lineno", 0))


def _executable_lines(code: CodeType) -> set[int]:
    """Return the lines that have bytecode, in a code object and in all those inside it."""
    lines = {line for _, _, line in code.co_lines() if line}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            lines |= _executable_lines(constant)
    return lines
