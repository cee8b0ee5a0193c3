"""Finds what a change has broken in code that it did not touch, and that may never run on a twin.

That is a name or a module which is gone but still used, and a JSON file that no longer parses.
It also tells which deletions need no test.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from graphgate.change.lines import code_files, differing_files
from graphgate.change.names import Import, Names

_FOUND_BY_A_SEARCH = ("srt/models/", "srt/multimodal/processors/")  # SGLang imports all of these
_IMPORT = re.compile(rb"\b(?:from +[\w.]+ +)?import +(?:\([^)]*\)|(?:.*\\\n)*.*)")


class Breakage(BaseModel):
    file: str
    line: int
    name: str | None = None  # which is used there, and is not defined
    error: str | None = None  # or else why the file can't be read


class Leftovers(BaseModel):
    broken: list[Breakage] = []
    unused: list[str] = []  # the deleted modules that were imported by name, and no longer are
    # By file, the deleted functions and classes whose name is still in use. A call may now reach
    # another one of that name, as when an override is gone.
    still_named: dict[str, list[str]] = {}


@dataclass(frozen=True)
class _Edit:
    file: str
    then: Names
    now: Names


def between(old: Path, new: Path) -> Leftovers:
    """Compare two copies of the package. What was broken in the old one too is left out."""
    broken: list[Breakage] = []
    edits: list[_Edit] = []
    deleted: dict[str, str] = {}  # each module's file
    for name, before, after in differing_files(old, new):
        if name.endswith(".json") and after is not None:
            broken += _newly_invalid(name, before, after)
        elif name.endswith(".py") and after is not None:
            edits.append(_Edit(name, _names(before), _names(after)))
        elif name.endswith(".py") and not _has_module(new, _module_of(name)):
            deleted[_module_of(name)] = name
    gone = set(deleted)
    for edit in edits:
        broken += _newly_undefined(edit)
        gone.update(name for name in _lost_names(edit) if not _has_module(new, name))
    still_imported = set()
    for file, statement, target in _imports_of(gone, new):
        still_imported.add(target)
        if not statement.may_fail:
            broken.append(Breakage(file=file, line=statement.line, name=target))
    was_imported = {target for _, _, target in _imports_of(set(deleted), old)}
    let_go = sorted(deleted[module] for module in was_imported - still_imported)
    unused = [file for file in let_go if not file.startswith(_FOUND_BY_A_SEARCH)]
    return Leftovers(broken=broken, unused=unused, still_named=_still_named(edits, new))


def _newly_undefined(edit: _Edit) -> Iterator[Breakage]:
    if not edit.now.has_star_import:
        for name in sorted(edit.now.undefined - edit.then.undefined):
            yield Breakage(file=edit.file, line=edit.now.first_use(name), name=name)


def _lost_names(edit: _Edit) -> list[str]:
    """Return those that the module no longer has, in full, as sglang.srt.utils.is_cuda."""
    if edit.now.has_star_import or "__getattr__" in edit.now.defined:  # it may have any name
        return []
    return [f"{_module_of(edit.file)}.{name}" for name in edit.then.defined - edit.now.defined]


def _still_named(edits: list[_Edit], package: Path) -> dict[str, list[str]]:
    """Find the deleted definitions that did not just move, and whose name some file still has."""
    written: set[str] = set()
    for edit in edits:
        written |= edit.now.definitions - edit.then.definitions
    deleted = []
    for edit in edits:
        for name in sorted(edit.then.definitions - edit.now.definitions - written):
            holder, _, word = name.rpartition(".")
            if not holder or holder in edit.now.definitions:  # or else its class speaks for it
                deleted.append((edit.file, name, word))
    in_use = _words_in_use({word for _, _, word in deleted}, package)
    still_named: dict[str, list[str]] = {}
    for file, name, word in deleted:
        if word in in_use:
            still_named.setdefault(file, []).append(name)
    return still_named


def _words_in_use(words: set[str], package: Path) -> set[str]:
    in_use: set[str] = set()
    for _, content in _python_files(package) if words else ():
        for word in words - in_use:
            if word.encode() in content and re.search(rf"\b{word}\b".encode(), content):
                in_use.add(word)
    return in_use


def _python_files(package: Path) -> Iterator[tuple[str, bytes]]:
    for file in sorted(code_files(package)):
        if file.endswith(".py"):
            yield file, (package / file).read_bytes()


def _newly_invalid(name: str, before: bytes | None, after: bytes) -> list[Breakage]:
    error = _json_error(after)
    if not error or (before is not None and _json_error(before)):
        return []
    return [Breakage(file=name, line=getattr(error, "lineno", 1), error=f"invalid JSON: {error}")]


def _json_error(content: bytes) -> ValueError | None:
    try:
        json.loads(content)
    except ValueError as error:
        return error
    return None


def _names(content: bytes | None) -> Names:
    """Read a file's names. One that is missing or does not compile has none."""
    try:
        return Names(content or b"")
    except (SyntaxError, ValueError):
        return Names(b"")


def _module_of(file: str) -> str:
    return f"sglang/{file}".removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def _has_module(package: Path, module: str) -> bool:
    path = package.joinpath(*module.split(".")[1:])
    return path.with_suffix(".py").is_file() or any(path.rglob("*.py"))


def _imports_of(targets: set[str], package: Path) -> Iterator[tuple[str, Import, str]]:
    """Yield each import of one of these names or modules, with its file and that target."""
    endings = {tuple(target.encode().split(b".")[-2:]) for target in targets}
    for file, content in _python_files(package) if targets else ():
        if _may_import(content, endings):
            holder = _module_of(str(Path(file).with_name("__init__.py")))
            for one in _names(content).imports(holder):
                for target in _needed_by(one) & targets:
                    yield file, one, target


def _may_import(content: bytes, endings: set[tuple[bytes, ...]]) -> bool:
    """Rule most files out unparsed, by the last two words of each full name that is looked for."""
    if not any(last in content for _, last in endings):
        return False
    for statement in _IMPORT.findall(content):
        words = set(re.findall(rb"\w+", statement))
        is_relative = re.match(rb"from +\.", statement)
        for parent, last in endings:
            if last in words and (is_relative or parent in words):
                return True
    return False


def _needed_by(one: Import) -> set[str]:
    return {one.module, f"{one.module}.{one.name}"} if one.name else {one.module}
