"""Tells whether an attribute that is read is one that nothing defines."""

import ast
import enum
import importlib.util
import re
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from graphgate.change.fitting.classes import Classes
from graphgate.change.fitting.resolving import Instance
from graphgate.change.fitting.scopes import Function, Imported, Scope

_SETS_BY_NAME = r"(?:setattr|__setattr__|register_buffer|register_parameter|add_module)\("
# Code with which a class or a module may have an attribute of any name.
_ANY_NAME = re.compile(
    r"__getattr(?:ibute)?__|__dict__|__class__ = |\b(?:vars|globals|exec)\(|sys\.modules\["
    r"|(?:setattr|__setattr__)\(\s*(?:self|cls), +[^'\s]"
    r"|self\.(?:register_buffer|register_parameter|add_module)\([^']"
)
_OF_AN_ENUM = {"name", "value", *vars(enum.Enum), *vars(enum.EnumType), *dir(int), *dir(str)}


class Attributes:
    """The attributes of one copy of the package."""

    def __init__(self, classes: Classes) -> None:
        self._classes = classes
        self._resolver = classes.resolver
        self._is_defined: dict[str, bool] = {}

    def is_missing(self, read: ast.Attribute, scope: Scope) -> bool:
        """Say whether a read is certain to raise an AttributeError."""
        name = read.attr
        if "__" in name or hasattr(type, name):
            return False  # Python's own, or a private name that it has rewritten
        cls = self._classes.class_of(read.value, scope)
        owner = cls or self._resolver.meaning(read.value, scope)
        if isinstance(owner, Instance):
            owner = owner.of
        if not isinstance(owner, Scope) or isinstance(owner.node, Function):
            return False
        if self._may_have(owner, name) or self._is_defined_anywhere(name):
            return False
        if not owner.parent:
            return not _ANY_NAME.search(owner.text)
        members = self._classes.family(owner) if cls else [owner]
        return not any(self._may_have(member, name) or self._is_open(member) for member in members)

    def _may_have(self, owner: Scope, name: str) -> bool:
        """Say whether a module, or a class with its bases, may have a name. It needs no search."""
        if name in owner.bindings:
            return True
        if not owner.parent:
            return "*" in owner.bindings or self._resolver.has_submodule(owner, name)
        if f"self.{name} = " in owner.text:
            return True
        for base in self._classes.lineage(owner):
            if isinstance(base, Imported):
                if _may_come_from(base, name):
                    return True
            elif name in base.bindings or f"self.{name} = " in base.text:
                return True
        return False

    def _is_open(self, cls: Scope) -> bool:
        """Say whether a class may get attributes whose names are written nowhere."""
        for base in self._classes.lineage(cls):
            if not isinstance(base, Scope):
                continue
            if not self._classes.is_plain(base) or _ANY_NAME.search(ast.unparse(base.node)):
                return True
        return False

    def _is_defined_anywhere(self, name: str) -> bool:
        """Say whether any file defines an attribute of this name, on whatever object."""
        if name not in self._is_defined:
            self._is_defined[name] = self._is_written(name) or self._may_be_built(name)
        return self._is_defined[name]

    def _is_written(self, name: str) -> bool:
        """Search for a definition. Files are parsed only if their text shows none."""
        files = []
        for file, text in self._resolver.search.files_with(name):
            if shows_a_definition(text, name):
                return True
            files.append(file)
        return any(name in defined_in(self._resolver.module(file).body) for file in files)

    def _may_be_built(self, name: str) -> bool:
        """Say whether a name fits one that is put together, as in `setattr(x, f"{a}_scale", b)`."""
        return any(re.fullmatch(pattern, name) for pattern in self._built_names)

    @cached_property
    def _built_names(self) -> set[str]:
        """A pattern for each name that is put together where an attribute is set."""
        patterns = set()
        setter = re.compile(_SETS_BY_NAME + r"""\s*(?:[\w.]+,\s*)?(f"[^"]*"|[\w" ]+\+[\w" +]+)""")
        for word in ("setattr", "register_buffer", "register_parameter", "add_module"):
            for _, text in self._resolver.search.files_with(word):
                for written in setter.findall(text):
                    pieces = re.findall(r'["}](\w+)(?=["{])', written)
                    if any(piece.strip("_") for piece in pieces):
                        patterns.add(".*".join(["", *pieces, ""]))
        return patterns


def shows_a_definition(text: str, name: str) -> bool:
    """Say whether a file defines an attribute in one of the ways that need no parsing to tell."""
    return f".{name} = " in text or f"def {name}(" in text or f'"{name}"' in text


def defined_in(statements: Iterable[ast.AST]) -> set[str]:
    """Return each name that some statements of a module or a class may define as an attribute."""
    names: set[str] = set()
    block = ast.Module(list(statements), [])  # type: ignore[arg-type]
    for node in ast.walk(block):
        if isinstance(node, ast.Module | ast.ClassDef):
            names.update(Scope(node, None, "", "").bindings)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            names.add(node.attr)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            names.add(node.value)
        elif isinstance(node, ast.Global):
            names.update(node.names)
    return names


def _may_come_from(base: Imported, name: str) -> bool:
    """Say whether a class from outside SGLang may have an attribute."""
    if base.path.startswith("enum."):
        return name in _OF_AN_ENUM or name.endswith("_")
    if base.path in ("int", "str", "msgspec.Struct"):
        return name in _OF_AN_ENUM
    if base.path == "torch.nn.Module":
        words = _words_of_a_torch_module()
        return not words or name in words
    return True


@cache
def _words_of_a_torch_module() -> set[str]:
    """Return the words in the source of `nn.Module`, or none if torch is not installed."""
    torch = importlib.util.find_spec("torch")
    if not torch or not torch.origin:
        return set()
    source = Path(torch.origin).parent / "nn/modules/module.py"
    return set(re.findall(r"\w+", source.read_text())) if source.is_file() else set()
