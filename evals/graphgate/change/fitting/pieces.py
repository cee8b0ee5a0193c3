"""What the edit of one file did to its definitions, and which calls and reads it wrote."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from graphgate.change.fitting import signatures
from graphgate.change.fitting.attributes import defined_in
from graphgate.change.fitting.scopes import Function, Scope, Site


@dataclass(frozen=True)
class Piece:
    """A statement of a module or of one of its classes, such as a whole method."""

    scope: Scope
    node: ast.AST
    text: str

    @property
    def key(self) -> tuple[str, str]:
        return self.scope.name, self.text

    def sites(self) -> Iterator[Site]:
        """Yield its calls and its reads of attributes."""
        return self.scope.sites([self.node])


class EditedFile:
    """The pieces in which the two versions of a file differ."""

    def __init__(self, before: Scope, after: Scope) -> None:
        self.before = before
        self.after = after
        old_pieces = pieces_of(before)
        new_pieces = pieces_of(after)
        kept = {piece.key for piece in old_pieces} & {piece.key for piece in new_pieces}
        self._removed = [piece for piece in old_pieces if piece.key not in kept]
        self._written = [piece for piece in new_pieces if piece.key not in kept]

    def written_sites(self) -> Iterator[Site]:
        """Yield the calls and reads that their function did not have in that shape."""
        old_shapes: set[tuple[str, str]] = set()
        for piece in self._removed:
            old_shapes.update(_shape(site) for site in piece.sites())
        for piece in self._written:
            yield from (site for site in piece.sites() if _shape(site) not in old_shapes)

    def old_parameters(self) -> set[str]:
        """Return the names that the edited functions took before."""
        names: set[str] = set()
        for function in _functions(self._removed).values():
            names.update(parameter.name for parameter in signatures.of_function(function))
        return names

    def lost_attributes(self) -> list[str]:
        """Return the attributes that the edited pieces defined, and no longer do."""
        before = defined_in(piece.node for piece in self._removed)
        after = defined_in(piece.node for piece in self._written)
        lost = []
        for name in sorted(filter(str.isidentifier, before - after)):
            is_more_than_a_string = rf"""{name}\b(?!["'])|(?:setattr|register_)[^)]*{name}"""
            if re.search(is_more_than_a_string, self.before.text):
                lost.append(name)
        return lost

    def imported_from_elsewhere(self) -> list[str]:
        """Return the names that the file still imports, but from another place."""
        names = []
        for name, bindings in self.after.bindings.items():
            old_bindings = self.before.bindings.get(name, bindings)
            if not isinstance(bindings[0], ast.AST) and bindings != old_bindings:
                names.append(name)
        return names

    def narrowed(self) -> Iterator[tuple[Scope, str]]:
        """Yield each function that may refuse a call which it took, with its class or module.

        A class whose fields have changed is given by its `__init__`.
        """
        old_functions = _functions(self._removed)
        for piece in self._written:
            if not isinstance(piece.node, Function):
                continue
            old = old_functions.get((piece.scope.name, piece.node.name), piece.node)
            parameters = signatures.of_function(piece.node)
            if not signatures.takes_every_call(parameters, signatures.of_function(old)):
                yield piece.scope, piece.node.name

        edited = [*self._removed, *self._written]
        for name in {piece.scope.name for piece in edited if isinstance(piece.node, ast.AnnAssign)}:
            old_class = _class_named(name, self.before)
            new_class = _class_named(name, self.after)
            if old_class and new_class:
                fields = signatures.of_fields([new_class])
                if not signatures.takes_every_call(fields, signatures.of_fields([old_class])):
                    yield new_class, "__init__"


def pieces_of(module: Scope) -> list[Piece]:
    """Split a file into the statements of its module and of its classes."""
    lines = module.text.split("\n")
    pieces = []
    scopes = [module]
    for scope in scopes:  # which grows
        for node in scope.body:
            if isinstance(node, ast.ClassDef):
                scopes.append(scope.child(node))
            elif isinstance(node, ast.stmt):
                text = "\n".join(lines[node.lineno - 1 : node.end_lineno])
                pieces.append(Piece(scope, node, text))
    return pieces


def _functions(pieces: list[Piece]) -> dict[tuple[str, str], Function]:
    """Return the functions among some pieces, by the names of their class and their own."""
    functions = {}
    for piece in pieces:
        if isinstance(piece.node, Function):
            functions[piece.scope.name, piece.node.name] = piece.node
    return functions


def _class_named(name: str, module: Scope) -> Scope | None:
    """Return a module's class of this name, if it may be made of its fields."""
    for node in module.bindings.get(name, []):
        if isinstance(node, ast.ClassDef) and (node.bases or node.decorator_list):
            return module.child(node)
    return None


def _shape(site: Site) -> tuple[str, str]:
    """Return all of a site that decides whether it fits, with the name of its function."""
    node = site.node
    if isinstance(node, ast.Attribute):
        return site.scope.name, ast.unparse(node)
    stars = [isinstance(argument, ast.Starred) for argument in node.args]
    keywords = [keyword.arg for keyword in node.keywords]
    return site.scope.name, f"{ast.unparse(node.func)}{stars}{keywords}"
