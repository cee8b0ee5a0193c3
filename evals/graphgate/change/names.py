"""The names that a Python file defines, uses and imports, as a linter finds them."""

import ast
import builtins
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

_OF_A_MODULE = ("__file__", "__path__", "__builtins__", "__annotations__")
_GIVEN_BY_PYTHON = {*dir(builtins), *_OF_A_MODULE, "__module__", "__qualname__"}


@dataclass(frozen=True)
class Import:
    """One name of an import statement."""

    module: str  # in full, such as sglang.srt.utils
    name: str | None  # what is taken from it, unless that is the module itself
    line: int
    may_fail: bool  # it stands in a `try`

    @property
    def needs(self) -> set[str]:
        """The full names that must exist for it to work."""
        if self.name:
            return {self.module, f"{self.module}.{self.name}"}
        return {self.module}


class _AtRunTime(ast.NodeTransformer):
    """Takes out what only a type checker reads."""

    def visit_If(self, node: ast.If) -> ast.AST:
        if ast.unparse(node.test).endswith("TYPE_CHECKING"):
            node.body = [ast.Pass()]
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """Drop a variable's annotation.

        In a function, Python never evaluates it. Elsewhere, the file's import would raise.
        """
        node.annotation = ast.Constant(None)
        return node


class Names:
    """The names of one file at run time, so without what it imports for a type checker."""

    def __init__(self, content: bytes) -> None:
        """Read the file. Raises SyntaxError or ValueError if it is not Python."""
        with warnings.catch_warnings(action="ignore"):
            self._tree = _AtRunTime().visit(ast.parse(content))
            module = symtable.symtable(ast.unparse(self._tree), "", "exec")
        self.defined: set[str] = set()  # at the top of the file
        self._used: set[str] = set()
        for symbol in _global_symbols(module):
            if symbol.is_assigned() or symbol.is_imported():
                self.defined.add(symbol.get_name())
            else:
                self._used.add(symbol.get_name())

    @property
    def has_star_import(self) -> bool:
        """Whether it has a `from x import *`, which defines names that can't be listed."""
        return any(imported.name == "*" for imported in self.imports(""))

    @property
    def undefined(self) -> set[str]:
        """The names that it uses, and that nothing in it defines."""
        return self._used - self.defined - _GIVEN_BY_PYTHON

    @property
    def definitions(self) -> set[str]:
        """Its functions and classes, and their methods as `Class.method`."""
        names = set()
        for node in self._tree.body:
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                names.add(node.name)
            if isinstance(node, ast.ClassDef):
                for member in node.body:
                    if isinstance(member, ast.FunctionDef | ast.AsyncFunctionDef):
                        names.add(f"{node.name}.{member.name}")
        return names

    def first_use(self, name: str) -> int:
        """Return the first line that reads a name."""
        lines = []
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Name) and node.id == name:
                lines.append(node.lineno)
        return min(lines, default=1)

    def imports(self, package: str) -> Iterator[Import]:
        """Yield all that it imports. `package` is the one that holds it, for relative imports."""
        in_a_try: set[ast.AST] = set()
        for node in ast.walk(self._tree):  # which comes to a `try` before its statements
            if isinstance(node, ast.Try) and node.handlers:
                in_a_try.update(node.body)
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    yield Import(alias.name, None, node.lineno, node in in_a_try)
            elif isinstance(node, ast.ImportFrom):
                module = _full_module(node, package)
                for alias in node.names:
                    yield Import(module, alias.name, node.lineno, node in in_a_try)


def _global_symbols(module: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    """Yield each use or definition of a global name, in the file's functions and classes too."""
    yield from module.get_symbols()
    scopes = module.get_children()
    while scopes:
        scope = scopes.pop()
        scopes += scope.get_children()
        for symbol in scope.get_symbols():
            if symbol.is_global():
                yield symbol


def _full_module(statement: ast.ImportFrom, package: str) -> str:
    """Return the module of a `from` import in full, where it may be relative to `package`."""
    parts = []
    if statement.level and package:
        parts.append(package.rsplit(".", statement.level - 1)[0])
    if statement.module:
        parts.append(statement.module)
    return ".".join(parts)
