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
    module: str  # in full, such as sglang.srt.utils
    name: str | None  # what is taken from it, unless that is the module itself
    line: int


class _WithoutTypeImports(ast.NodeTransformer):
    def visit_If(self, node: ast.If) -> ast.AST:
        if ast.unparse(node.test).endswith("TYPE_CHECKING"):
            node.body = [ast.Pass()]
        return self.generic_visit(node)


class Names:
    """Those of one file at run time, so without what it imports for a type checker."""

    def __init__(self, content: bytes) -> None:
        """Raises SyntaxError or ValueError if it is not Python."""
        with warnings.catch_warnings(action="ignore"):
            self._tree = _WithoutTypeImports().visit(ast.parse(content))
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

    def first_use(self, name: str) -> int:
        """Return the first line that reads a name."""
        uses = [node for node in ast.walk(self._tree) if isinstance(node, ast.Name)]
        return min((node.lineno for node in uses if node.id == name), default=1)

    def imports(self, package: str) -> Iterator[Import]:
        """Yield all that it imports. `package` is the one that holds it, for relative imports."""
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    yield Import(alias.name, None, node.lineno)
            elif isinstance(node, ast.ImportFrom):
                start = [package.rsplit(".", node.level - 1)[0]] if node.level else []
                module = ".".join(filter(None, [*start, node.module]))
                for alias in node.names:
                    yield Import(module, alias.name, node.lineno)
