"""Finds what a change has broken in code that it did not touch, and that may never run on a twin.

That is a name or a module which is gone but still used, a call or an attribute that no longer
fits, and a JSON file that no longer parses. It also tells which deletions need no test.
"""

import json
from dataclasses import dataclass

from pydantic import BaseModel

from graphgate.change.difference import ChangedFile, Difference
from graphgate.change.fitting import misfits
from graphgate.change.names import Names
from graphgate.change.searching import PackageSearch, module_of, names_if_sound

_FOUND_BY_A_SEARCH = ("srt/models/", "srt/multimodal/processors/")  # SGLang imports all of these


class Breakage(BaseModel):
    """A line that can't work since the change."""

    file: str
    line: int
    name: str | None = None  # which is used there, and is not defined
    error: str | None = None  # or else why the file can't be read, or why the call is refused
    call: str | None = None  # what is called there, with arguments that it does not take
    attribute: str | None = None  # which is read there, and which nothing defines


class Leftovers(BaseModel):
    """What a change leaves behind in the rest of the package."""

    broken: list[Breakage] = []
    unused: list[str] = []  # the deleted modules that were imported by name, and no longer are
    # By file, the deleted functions and classes whose name is still in use. A call may now reach
    # another one of that name, as when an override is gone.
    still_named: dict[str, list[str]] = {}


@dataclass(frozen=True)
class _EditedModule:
    """The names of a Python file that is there after the change."""

    file: str
    before: Names
    after: Names


def left_by(difference: Difference) -> Leftovers:
    """Find what a change leaves behind. What was broken before it too is left out."""
    package = PackageSearch(difference.new_package)
    broken: list[Breakage] = []
    edited: list[_EditedModule] = []
    deleted_files: dict[str, str] = {}  # by module
    for name, file in difference.files.items():
        if name.endswith(".json"):
            broken += _newly_invalid_json(file)
        elif file.is_python and file.after is not None:
            before = names_if_sound(file.before)
            edited.append(_EditedModule(name, before, names_if_sound(file.after)))
        elif file.is_python and not package.has_module(module_of(name)):
            deleted_files[module_of(name)] = name

    gone = set(deleted_files)
    for module in edited:
        broken += _newly_undefined(module)
        gone |= _lost_names(module, package)

    still_imported = set()
    for importer in package.importers_of(gone):
        still_imported.add(importer.target)
        if not importer.statement.may_fail:
            line = importer.statement.line
            broken.append(Breakage(file=importer.file, line=line, name=importer.target))

    broken += map(_as_a_breakage, misfits.brought_by(difference, package))
    unused = _no_longer_imported(deleted_files, still_imported, difference)
    return Leftovers(broken=broken, unused=unused, still_named=_still_named(edited, package))


def _as_a_breakage(misfit: misfits.Misfit) -> Breakage:
    if misfit.refusal:
        return Breakage(file=misfit.file, line=misfit.line, call=misfit.code, error=misfit.refusal)
    return Breakage(file=misfit.file, line=misfit.line, attribute=misfit.code)


def _newly_invalid_json(file: ChangedFile) -> list[Breakage]:
    error = _json_error(file.after)
    if not error or _json_error(file.before):
        return []
    line = getattr(error, "lineno", 1)  # an error of decoding has none
    return [Breakage(file=file.name, line=line, error=f"invalid JSON: {error}")]


def _json_error(content: bytes | None) -> ValueError | None:
    """Return why a file is not JSON. One that is not there has no error."""
    if content is None:
        return None
    try:
        json.loads(content)
    except ValueError as error:
        return error
    return None


def _newly_undefined(module: _EditedModule) -> list[Breakage]:
    """Return the first use of each name that the change leaves undefined in a module."""
    if module.after.has_star_import:
        return []
    broken = []
    for name in sorted(module.after.undefined - module.before.undefined):
        broken.append(Breakage(file=module.file, line=module.after.first_use(name), name=name))
    return broken


def _lost_names(module: _EditedModule, package: PackageSearch) -> set[str]:
    """Return the names that a module no longer has, in full, as sglang.srt.utils.is_cuda."""
    if module.after.has_star_import or "__getattr__" in module.after.defined:
        return set()  # it may have any name
    lost = set()
    for name in module.before.defined - module.after.defined:
        full_name = f"{module_of(module.file)}.{name}"
        if not package.has_module(full_name):
            lost.add(full_name)
    return lost


def _no_longer_imported(
    deleted_files: dict[str, str], still_imported: set[str], difference: Difference
) -> list[str]:
    """Return the deleted files that all their importers have let go of. They need no test."""
    unused = set()
    for importer in PackageSearch(difference.old_package).importers_of(set(deleted_files)):
        file = deleted_files[importer.target]
        if importer.target not in still_imported and not file.startswith(_FOUND_BY_A_SEARCH):
            unused.add(file)
    return sorted(unused)


def _still_named(edited: list[_EditedModule], package: PackageSearch) -> dict[str, list[str]]:
    """Find the deleted definitions that did not just move, and whose name some file still has."""
    written: set[str] = set()
    for module in edited:
        written |= module.after.definitions - module.before.definitions
    still_named: dict[str, list[str]] = {}
    for module in edited:
        remaining = module.after.definitions
        for name in sorted(module.before.definitions - remaining - written):
            class_name, _, word = name.rpartition(".")
            if class_name and class_name not in remaining:
                continue  # its class is gone too, and speaks for it
            if package.has_word(word):
                still_named.setdefault(module.file, []).append(name)
    return still_named
