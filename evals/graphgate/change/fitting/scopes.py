"""The scopes of a Python file: what each name is bound to, and the calls and attributes in them."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

Function = ast.FunctionDef | ast.AsyncFunctionDef
_OPENS_A_SCOPE = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_EXPECTS_AN_ERROR = ("suppress", "raises", "assertRaises", "assertRaisesRegex")


@dataclass(frozen=True)
class Imported:
    """What an import binds a name to."""

    path: str  # in full, such as sglang.srt.utils.is_cuda


class Scope:
    """A module, a class, a function or a lambda."""

    def __init__(self, node: ast.AST, parent: "Scope | None", file: str, text: str) -> None:
        self.node = node
        self.parent = parent
        self.file = file
        self.text = text  # of the whole file
        self._children: dict[ast.AST, Scope] = {}

    def child(self, node: ast.AST) -> "Scope":
        """Return the scope that a definition in this one opens."""
        if node not in self._children:
            self._children[node] = Scope(node, self, self.file, self.text)
        return self._children[node]

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")

    @property
    def body(self) -> list[ast.AST]:
        body = getattr(self.node, "body", [])
        return body if isinstance(body, list) else [body]

    @cached_property
    def bindings(self) -> dict[str, list[ast.AST | Imported]]:
        """All that binds each of its names. A star import binds `*`."""
        bindings: dict[str, list[ast.AST | Imported]] = {}
        waiting = list(self.body)
        if isinstance(self.node, Function | ast.Lambda):
            waiting.append(self.node.args)
        while waiting:
            node = waiting.pop()
            for name, binding in self._bound_by(node):
                if binding not in bindings.setdefault(name, []):
                    bindings[name].append(binding)
            if isinstance(node, ast.Assign) and _has_one_name(node):
                waiting.append(node.value)
            elif not isinstance(node, _OPENS_A_SCOPE):
                waiting += ast.iter_child_nodes(node)
        return bindings

    def _bound_by(self, node: ast.AST) -> Iterator[tuple[str, ast.AST | Imported]]:
        """Yield the names that one node binds."""
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                yield node.id, node
        elif isinstance(node, ast.Assign) and _has_one_name(node):
            yield last_name(node.targets[0]), node
        elif isinstance(node, ast.arg):
            yield node.arg, node
        elif isinstance(node, ast.Import):
            for alias in node.names:
                path = alias.name if alias.asname else alias.name.partition(".")[0]
                yield alias.asname or path, Imported(path)
        elif isinstance(node, ast.ImportFrom):
            parts = f"sglang/{self.file}".split("/")[: -node.level]
            if node.module:
                parts.append(node.module)
            for alias in node.names:
                yield alias.asname or alias.name, Imported(".".join([*parts, alias.name]))
        elif isinstance(node, Function | ast.ClassDef | ast.ExceptHandler | ast.MatchAs):
            yield node.name or "_", node

    def sites(self, nodes: Iterable[ast.AST]) -> Iterator["Site"]:
        """Yield each call and each read of an attribute in some of its nodes, at any depth.

        Left out are annotations, and code whose errors are caught or that can't be reached.
        """
        waiting = list(nodes)
        while waiting:
            node = waiting.pop()
            if isinstance(node, _OPENS_A_SCOPE):
                inner = self.child(node)
                yield from inner.sites(_until_an_exit(inner.body))
                continue
            is_written = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
            if isinstance(node, ast.Call | ast.Attribute) and not is_written:
                yield Site(self, node)
            waiting += _unguarded_parts(node)


@dataclass(frozen=True)
class Site:
    """A call, or a read of an attribute."""

    scope: Scope
    node: ast.Call | ast.Attribute

    @property
    def name(self) -> str:
        return last_name(self.node)


def last_name(node: ast.AST) -> str:
    """Return the name that an expression calls or reads, such as `b` for `a.b[grid](c)`."""
    if isinstance(node, ast.Call):
        return last_name(node.func)
    if isinstance(node, ast.Subscript):
        return last_name(node.value)
    return getattr(node, "attr", None) or getattr(node, "id", "")


def _has_one_name(statement: ast.Assign) -> bool:
    return len(statement.targets) == 1 and isinstance(statement.targets[0], ast.Name)


def _unguarded_parts(node: ast.AST) -> list[ast.AST]:
    """Return the children of a node that may run, and whose errors it does not catch."""
    if isinstance(node, ast.Try) and node.handlers:
        return [*node.handlers, *node.orelse, *node.finalbody]
    if isinstance(node, ast.With):
        managers = {last_name(item.context_expr) for item in node.items}
        if managers.intersection(_EXPECTS_AN_ERROR):
            return []
    if isinstance(node, ast.AnnAssign):
        return [node.value] if node.value else []
    if isinstance(node, ast.If):
        is_false = isinstance(node.test, ast.Constant) and not node.test.value
        if is_false or last_name(node.test) == "TYPE_CHECKING":
            return list(node.orelse)
        return [node.test, *_until_an_exit(node.body), *_until_an_exit(node.orelse)]
    return list(ast.iter_child_nodes(node))


def _until_an_exit(block: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield a block's statements, without those after a `return` or a `raise`."""
    for statement in block:
        yield statement
        if isinstance(statement, ast.Return | ast.Raise):
            return
