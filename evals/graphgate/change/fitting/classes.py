"""The classes of SGLang's package: their bases, their subclasses, and whose `self` a name is."""

import ast
import re
from functools import cached_property

from graphgate.change.fitting.resolving import Resolver
from graphgate.change.fitting.scopes import Function, Imported, Scope, last_name

UNKNOWN = Imported("?")  # a base that could be any class
_ADD_NOTHING = ("object", "abc.ABC", "typing.Generic")
_HEADER = re.compile(r"class (\w+)\(([^:]*)\):")

Lineage = list[Scope | Imported]


class Classes:
    """The classes of one copy of the package."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._lineages: dict[Scope, Lineage] = {}
        self._families: dict[Scope, list[Scope]] = {}

    def lineage(self, cls: Scope) -> Lineage:
        """Return a class and its bases, in the order in which Python searches them."""
        if cls not in self._lineages:
            self._lineages[cls] = [cls, UNKNOWN]  # in case it is its own base
            bases = self._bases(cls)
            orders: list[Lineage] = []
            for base in bases:
                orders.append(self.lineage(base) if isinstance(base, Scope) else [base])
            self._lineages[cls] = [cls, *_merged([*orders, bases])]
        return self._lineages[cls]

    def family(self, cls: Scope) -> list[Scope]:
        """Return a class and all its subclasses. This searches the package."""
        if cls in self._families:
            return self._families[cls]
        family = [cls]
        names = [cls.name]
        for _, text in self.resolver.search.files_with(cls.name):
            names += re.findall(rf"{cls.name} as (\w+)", text)
        for name in names:  # which grows
            for file, heir_name in self._heirs.get(name, []):
                for heir in _classes_named(heir_name, self.resolver.module(file)):
                    lineage = self.lineage(heir)
                    if heir not in family and (cls in lineage or UNKNOWN in lineage):
                        family.append(heir)
                        names.append(heir_name)
        self._families[cls] = family
        return family

    def class_of(self, node: ast.AST, scope: Scope) -> Scope | None:
        """Return the class in whose method a name is `self` or `cls`, and is not bound again."""
        if not isinstance(node, ast.Name) or node.id not in ("self", "cls"):
            return None
        method = self.resolver.holder_of(node.id, scope)
        if not isinstance(method.node, Function) or not method.parent:
            return None
        parameters = [*method.node.args.posonlyargs, *method.node.args.args]
        if method.bindings[node.id] != parameters[:1] or has_decorator(method, "staticmethod"):
            return None
        return method.parent if isinstance(method.parent.node, ast.ClassDef) else None

    def is_plain(self, cls: Scope) -> bool:
        """Say whether a class is what its body says, with no decorator or metaclass to alter it."""
        assert isinstance(cls.node, ast.ClassDef)
        for keyword in cls.node.keywords:
            if keyword.arg == "metaclass" and last_name(keyword.value) != "ABCMeta":
                return False
        return set(self.decorators(cls)) <= {"dataclasses.dataclass", "typing.final"}

    def decorators(self, definition: Scope) -> list[str]:
        """Return the full name of each decorator. One of SGLang's own is given as unknown."""
        names = []
        for decorator in getattr(definition.node, "decorator_list", []):
            called = decorator.func if isinstance(decorator, ast.Call) else decorator
            meaning = self.resolver.meaning(called, definition.parent or definition)
            names.append(meaning.path if isinstance(meaning, Imported) else UNKNOWN.path)
        return names

    def _bases(self, cls: Scope) -> Lineage:
        """Return the bases that a class names."""
        bases: Lineage = []
        for node in getattr(cls.node, "bases", []):
            named = node.value if isinstance(node, ast.Subscript) else node
            base = self.resolver.meaning(named, cls.parent or cls)
            if isinstance(base, Imported):
                if base.path not in _ADD_NOTHING:
                    bases.append(base)
            elif isinstance(base, Scope) and isinstance(base.node, ast.ClassDef):
                bases.append(base)
            else:
                bases.append(UNKNOWN)
        return bases

    @cached_property
    def _heirs(self) -> dict[str, list[tuple[str, str]]]:
        """By each word in a list of bases, the files and names of the classes that have it."""
        heirs: dict[str, list[tuple[str, str]]] = {}
        for file, text in self.resolver.search.files_with("class"):
            for name, bases in _HEADER.findall(text):
                for word in re.findall(r"\w+", bases):
                    heirs.setdefault(word, []).append((file, name))
        return heirs


def has_decorator(definition: Scope, name: str) -> bool:
    """Say whether a definition has a decorator of this name."""
    return any(last_name(node) == name for node in getattr(definition.node, "decorator_list", []))


def _classes_named(name: str, scope: Scope) -> list[Scope]:
    """Return the classes of a name in a scope, or else in the scopes inside it."""
    classes = []
    for binding in scope.bindings.get(name, []):
        if isinstance(binding, ast.ClassDef):
            classes.append(scope.child(binding))
    if classes:
        return classes
    for bindings in scope.bindings.values():
        for binding in bindings:
            if isinstance(binding, Function | ast.ClassDef):
                classes += _classes_named(name, scope.child(binding))
    return classes


def _merged(orders: list[Lineage]) -> Lineage:
    """Merge the lineages of a class's bases as Python does, by C3."""
    merged: Lineage = []
    while any(orders):
        heads = [order[0] for order in orders if order]
        free = [head for head in heads if not any(head in order[1:] for order in orders)]
        if not free:
            return [*merged, UNKNOWN]
        merged.append(free[0])
        orders = [order[1:] if order[:1] == free[:1] else order for order in orders]
    return merged
