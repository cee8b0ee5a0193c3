"""Finds what a change has broken in code that it did not touch, and that may never run on a twin.

That is a name or a module which is gone but still used, and a JSON file that no longer parses.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel

from graphgate.change.lines import code_files, differing_files
from graphgate.change.names import Import, Names

_IMPORT = re.compile(rb"\b(?:from +[\w.]+ +)?import +(?:\([^)]*\)|(?:.*\\\n)*.*)")


class Breakage(BaseModel):
    file: str
    line: int
    name: str | None = None  # which is used there, and is not defined
    error: str | None = None  # or else why the file can't be read


@dataclass
class Leftovers:
    broken: list[Breakage] = field(default_factory=list)
    # The deleted modules that were imported by name, and no longer are. Any other may have been
    # found by a search of its folder, as models are.
    unused: list[str] = field(default_factory=list)


def between(old: Path, new: Path) -> Leftovers:
    """Compare two copies of the package. What was broken in the old one too is left out."""
    leftovers = Leftovers()
    lost_names: set[str] = set()  # in full, as sglang.srt.utils.is_cuda
    deleted: dict[str, str] = {}  # each module's file
    for name, before, after in differing_files(old, new):
        if name.endswith(".json") and after is not None:
            leftovers.broken += _newly_invalid(name, before, after)
        elif name.endswith(".py") and after is None:
            if not _has_module(new, _module_of(name)):
                deleted[_module_of(name)] = name
        elif name.endswith(".py"):
            then = _names(before)
            now = _names(after)
            if now.has_star_import:
                continue
            for used in sorted(now.undefined - then.undefined):
                leftovers.broken.append(Breakage(file=name, line=now.first_use(used), name=used))
            if "__getattr__" not in now.defined:  # or the module may give any name
                lost_names.update(f"{_module_of(name)}.{one}" for one in then.defined - now.defined)
    gone = {name for name in lost_names if not _has_module(new, name)} | deleted.keys()
    still_used = set()
    for file, line, target in _imports_of(gone, new):
        leftovers.broken.append(Breakage(file=file, line=line, name=target))
        still_used.add(target)
    was_used = {target for _, _, target in _imports_of(set(deleted), old)}
    leftovers.unused = sorted(deleted[module] for module in was_used - still_used)
    return leftovers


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


def _imports_of(targets: set[str], package: Path) -> Iterator[tuple[str, int, str]]:
    """Yield the file, the line and the target of each import of one of these names or modules."""
    endings = {tuple(target.encode().split(b".")[-2:]) for target in targets}
    for file in sorted(code_files(package)) if targets else ():
        content = (package / file).read_bytes() if file.endswith(".py") else b""
        if _may_import(content, endings):
            holder = _module_of(str(Path(file).with_name("__init__.py")))
            for one in _names(content).imports(holder):
                for target in _needed_by(one) & targets:
                    yield file, one.line, target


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
