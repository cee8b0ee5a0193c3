"""Finds the calls and the reads of attributes that are certain to raise since a change.

It looks at those that the change wrote, and at those of a name whose definition it altered.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from graphgate.change.difference import Difference
from graphgate.change.fitting.attributes import Attributes, shows_a_definition
from graphgate.change.fitting.calls import Calls
from graphgate.change.fitting.classes import Classes
from graphgate.change.fitting.pieces import EditedFile, pieces_of
from graphgate.change.fitting.resolving import Resolver
from graphgate.change.fitting.scopes import Scope, Site
from graphgate.change.searching import PackageSearch
from graphgate.change.source import source_if_sound


@dataclass(frozen=True, order=True)
class Misfit:
    """A call that its function refuses, or a read of an attribute that nothing defines."""

    file: str
    line: int
    code: str  # what is called or read, such as `self.scale`
    name: str  # the last part of that
    refusal: str  # why the call is refused. It is empty for a read


class Checker:
    """Judges the calls and reads of one copy of the package."""

    def __init__(self, package: Path, search: PackageSearch) -> None:
        self.resolver = Resolver(package, search)
        self.classes = Classes(self.resolver)
        self.old_parameters: set[str] = set()
        self._calls = Calls(self.classes, self.old_parameters)
        self._attributes = Attributes(self.classes)

    def misfits(self, sites: Iterable[Site]) -> Iterator[Misfit]:
        """Yield those of some calls and reads that are certain to raise."""
        for site in sites:
            node = site.node
            file = site.scope.file
            if isinstance(node, ast.Call):
                why = self._calls.refusal(node, site.scope)
                if why:
                    callee = node.func.value if isinstance(node.func, ast.Subscript) else node.func
                    yield Misfit(file, node.lineno, ast.unparse(callee), site.name, why)
            elif self._attributes.is_missing(node, site.scope):
                yield Misfit(file, node.lineno, ast.unparse(node), site.name, "")

    def sites_named(self, name: str, files: Iterable[str]) -> Iterator[Site]:
        """Yield the calls and reads of a name in some files, under the names that they give it."""
        for file in files:
            module = self.resolver.module(file)
            names = {name, *re.findall(rf"{name} as (\w+)", module.text)}
            for piece in pieces_of(module):
                if any(word in piece.text for word in names):
                    yield from (site for site in piece.sites() if site.name in names)

    def readers_of(self, name: str) -> list[str]:
        """Return the files that may read an attribute, or none if one plainly defines it."""
        files = []
        for file, text in self.resolver.search.files_with(name):
            if shows_a_definition(text, name):
                return []
            if f".{name}" in text:
                files.append(file)
        return files

    def callers_of(self, name: str) -> list[str]:
        """Return the files that may call a function, a class or a kernel."""
        forms = (f"{name}(", f"{name}[", f"{name} as ")
        files = []
        for file, text in self.resolver.search.files_with(name):
            if any(form in text for form in forms):
                files.append(file)
        return files


def brought_by(difference: Difference, search: PackageSearch) -> list[Misfit]:
    """Find the misfits of a change. One that the changed code had before it too is left out."""
    new = Checker(difference.new_package, search)
    old = Checker(difference.old_package, PackageSearch(difference.old_package))
    edits = []
    for name, file in difference.files.items():
        if file.is_python:
            before = old.resolver.module(name, source_if_sound(file.before).tree)
            after = new.resolver.module(name, source_if_sound(file.after).tree)
            edits.append(EditedFile(before, after))
    suspects: set[Site] = set()
    for edit in edits:
        new.old_parameters.update(edit.old_parameters())
        suspects.update(_suspects(edit, edits, new))

    misfits = []
    for misfit in sorted(set(new.misfits(suspects))):
        files = {edit.before.file for edit in edits if misfit.name in edit.before.text}
        earlier = old.misfits(old.sites_named(misfit.name, {misfit.file, *files}))
        if not any(bool(other.refusal) == bool(misfit.refusal) for other in earlier):
            misfits.append(misfit)
    return misfits


def _suspects(edit: EditedFile, edits: list[EditedFile], new: Checker) -> Iterator[Site]:
    """Yield the calls and reads that one of a change's edits may have broken, in any file."""
    yield from edit.written_sites()
    for name in edit.imported_from_elsewhere():
        yield from new.sites_named(name, [edit.after.file])
    for name in edit.lost_attributes():
        has_moved = any(shows_a_definition(other.after.text, name) for other in edits)
        if not has_moved:
            yield from new.sites_named(name, new.readers_of(name))
    for scope, name in edit.narrowed():
        yield from _callers(scope, name, new)


def _callers(scope: Scope, name: str, new: Checker) -> Iterator[Site]:
    """Yield the calls that may reach a function of a module or of a class."""
    names = [name]
    if scope.parent:
        family = new.classes.family(scope)
        files: set[str] = set()
        for member in family:
            files.update(b.file for b in new.classes.lineage(member) if isinstance(b, Scope))
        yield from new.sites_named(name, files)
        names = []
        if name == "__init__":
            names = [cls.name for cls in family if cls is scope or name not in cls.bindings]
    for called in names:
        yield from new.sites_named(called, new.callers_of(called))
