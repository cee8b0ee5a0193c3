"""The names that a Python file defines, uses and imports, as a linter finds them."""

import ast
import builtins
import symtable
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

_OF_A_MODULE = ("__file__", "__path__", "__builtins__", "__annotations__")
_GIVEN_BY_PYTHON = {*dir(builtins), *_OF_A_MODULE, "__module__", "__qualname__"}
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class Import:
    module: str  # in full, such as sglang.srt.utils
    name: str | None  # what is taken from it, unless that is the module itself
    line: int
    may_fail: bool  # it stands in a `try`


class _AtRunTime(ast.NodeTransformer):
    """Takes out what only a type checker reads."""

    def visit_If(self, node: ast.If) -> ast.AST:
        if ast.unparse(node.test).endswith("TYPE_CHECKING"):
            node.body = [ast.Pass()]
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """In a function, Python never evaluates it. Elsewhere, the file's import would raise."""
        node.annotation = ast.Constant(None)
        return node


class Names:
    """Those of one file at run time, so without what it imports for a type checker."""

    def __init__(self, content: bytes) -> None:
        """Raises SyntaxError or ValueError if it is not Python."""
        with warnings.catch_warnings(action="ignore"):
            self._tree = _AtRunTime().visit(ast.parse(content))
            module = symtable.symtable(ast.unparse(self._tree), "", "exec")
        self.defined: set[str] = set()  # at the top of the file
        self._used: set[str] = set()
        scopes = [module]
        for scope in scopes:
            scopes += scope.get_children()
            for symbol in scope.get_symbols():
                if scope is not module and not symbol.is_global():
                    continue
                if symbol.is_assigned() or symbol.is_imported():
                    self.defined.add(symbol.get_name())
                else:
                    self._used.add(symbol.get_name())

    @property
    def has_star_import(self) -> bool:
        """If so, it defines names that can't be listed."""
        return any(one.name == "*" for one in self.imports(""))

    @property
    def undefined(self) -> set[str]:
        return self._used - self.defined - _GIVEN_BY_PYTHON

    @property
    def definitions(self) -> set[str]:
        """Its functions and classes, and their methods as `Class.method`."""
        names = set()
        for node in self._tree.body:
            if isinstance(node, _Function | ast.ClassDef):
                names.add(node.name)
            if isinstance(node, ast.ClassDef):
                methods = [one for one in node.body if isinstance(one, _Function)]
                names.update(f"{node.name}.{method.name}" for method in methods)
        return names

    def first_use(self, name: str) -> int:
        """Return the first line that reads a name."""
        uses = [node for node in ast.walk(self._tree) if isinstance(node, ast.Name)]
        return min((node.lineno for node in uses if node.id == name), default=1)

    def imports(self, package: str) -> Iterator[Import]:
        """Yield all that it imports. `package` is the one that holds it, for relative imports."""
        tried: set[ast.AST] = set()
        for node in ast.walk(self._tree):  # which comes to a `try` before its statements
            if isinstance(node, ast.Try) and node.handlers:
                tried.update(node.body)
            elif isinstance(node, ast.Import):
                for alias in node.names:
                    yield Import(alias.name, None, node.lineno, node in tried)
            elif isinstance(node, ast.ImportFrom):
                start = [package.rsplit(".", node.level - 1)[0]] if node.level else []
                module = ".".join(filter(None, [*start, node.module]))
                for alias in node.names:
                    yield Import(module, alias.name, node.lineno, node in tried)
