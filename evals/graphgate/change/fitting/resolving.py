"""Tells what a name in SGLang's package stands for, where that is certain. It parses few files."""

import ast
import builtins
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from graphgate.change.fitting.scopes import Function, Imported, Scope
from graphgate.change.searching import PackageSearch

_REBINDS = re.compile(r"(?:global|nonlocal) ([\w, ]+)")
_MOST_STEPS = 12  # through imports and other names, which may go in a circle


@dataclass(frozen=True)
class Instance:
    """An object that a module makes once, such as `envs`."""

    of: Scope


# A module, class or function of SGLang's; an object; something from outside; or None, if uncertain.
Meaning = Scope | Instance | Imported | None


class Resolver:
    """The names of one copy of the package."""

    def __init__(self, package: Path, search: PackageSearch) -> None:
        self.search = search
        self._package = package
        self._modules: dict[str, Scope] = {}
        self._rebound: dict[str, set[str]] = {}  # by file

    def module(self, file: str, tree: ast.Module | None = None) -> Scope:
        """Return a file's scope, which is empty if it is missing. `tree` saves the parsing."""
        if file not in self._modules:
            text = ""
            try:
                text = (self._package / file).read_text(errors="replace")
                with warnings.catch_warnings(action="ignore"):
                    tree = tree or ast.parse(text)
            except (OSError, SyntaxError, ValueError):
                tree = ast.Module([], [])
            self._modules[file] = Scope(tree, None, file, text)
        return self._modules[file]

    def meaning(self, node: ast.AST, scope: Scope, steps: int = 0) -> Meaning:
        """Return what a name, or a dotted name, stands for in a scope."""
        if isinstance(node, ast.Attribute):
            return self._member(self.meaning(node.value, scope, steps), node.attr, steps)
        if not isinstance(node, ast.Name):
            return None
        holder = self.holder_of(node.id, scope)
        if node.id not in holder.bindings and hasattr(builtins, node.id):
            return Imported(node.id)
        return self._bound(node.id, holder, steps)

    def holder_of(self, name: str, scope: Scope) -> Scope:
        """Return the scope in which Python finds a name, which is the module if no other has it."""
        holder = scope
        while holder.parent:
            is_in_sight = holder is scope or not isinstance(holder.node, ast.ClassDef)
            if is_in_sight and name in holder.bindings:
                break
            holder = holder.parent
        return holder

    def has_submodule(self, module: Scope, name: str) -> bool:
        """Say whether a package has a file or a folder of this name, which may be compiled."""
        if not module.file.endswith("__init__.py"):
            return False
        folder = (self._package / module.file).parent
        return (folder / name).is_dir() or any(folder.glob(f"{name}.*"))

    def _member(self, owner: Meaning, name: str, steps: int) -> Meaning:
        """Return a member of a module."""
        if isinstance(owner, Imported):
            return Imported(f"{owner.path}.{name}")
        if not isinstance(owner, Scope) or owner.parent:
            return None
        if not self.has_submodule(owner, name):
            return self._bound(name, owner, steps)
        if name in owner.bindings:
            return None  # which of the two it is depends on the order of imports
        return self._module_at(Path(owner.file).with_name(name))

    def _module_at(self, path: Path) -> Scope | None:
        """Return the module or the package at a path that has no suffix."""
        for file in (path / "__init__.py", Path(f"{path}.py")):
            if (self._package / file).is_file():
                return self.module(file.as_posix())
        return None

    def _imported(self, path: str, steps: int) -> Meaning:
        """Return what an import gives. The packages on the way to it are not read."""
        top, *parts = path.split(".")
        if top != "sglang":
            return Imported(path)
        if not parts:
            return self._module_at(Path())
        holder = self._module_at(Path(*parts[:-1]))
        if holder:
            return self._member(holder, parts[-1], steps)
        return self._module_at(Path(*parts))

    def _bound(self, name: str, scope: Scope, steps: int) -> Meaning:
        """Return what a scope binds a name to, if it does so in one way alone."""
        if steps > _MOST_STEPS or name in self._rebound_in(scope):
            return None
        meanings = set()
        for binding in scope.bindings.get(name, []):
            meanings.add(self._value_of(binding, scope, steps + 1))
        for star in scope.bindings.get("*", []):
            assert isinstance(star, Imported)
            source = self._imported(star.path.removesuffix(".*"), steps + 1)
            if not isinstance(source, Scope):
                return None
            if name in source.bindings or "*" in source.bindings:
                meanings.add(self._bound(name, source, steps + 1))
        return meanings.pop() if len(meanings) == 1 else None

    def _value_of(self, binding: ast.AST | Imported, scope: Scope, steps: int) -> Meaning:
        """Return what one statement binds a name to."""
        if isinstance(binding, Imported):
            return self._imported(binding.path, steps)
        if isinstance(binding, Function | ast.ClassDef):
            return scope.child(binding)
        if not isinstance(binding, ast.Assign) or scope.parent:
            return None
        if not isinstance(binding.value, ast.Call):
            return self.meaning(binding.value, scope, steps)
        maker = self.meaning(binding.value.func, scope, steps)
        if isinstance(maker, Scope) and isinstance(maker.node, ast.ClassDef):
            return Instance(maker)
        return None

    def _rebound_in(self, scope: Scope) -> set[str]:
        """Return the names that a scope's file declares `global` or `nonlocal`."""
        if scope.file not in self._rebound:
            declared = " ".join(_REBINDS.findall(scope.text))
            self._rebound[scope.file] = set(re.findall(r"\w+", declared))
        return self._rebound[scope.file]
