"""Reading, hashing and copying files, and writing them so that a crash can't tear them."""

import contextlib
import hashlib
import io
import json
import os
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TextIO

from graphgate.errors import InputError, Place, Problem

NOT_SOURCE = ("__pycache__", ".git")


def walk(folder: Path, skip: Sequence[str] = ()) -> Iterator[Path]:
    """Every file below a folder, through links too. `skip` has patterns of relative paths."""
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = sorted(set(subfolders).difference(NOT_SOURCE))
        inside = os.path.relpath(parent, folder)
        for name in sorted(names):
            relative = name if inside == "." else f"{inside}/{name}"
            if not any(fnmatchcase(relative, pattern) for pattern in skip):
                yield folder / relative


def digest(paths: Iterable[Path], within: Path | None = None) -> str:
    """A hash of these files' contents, and of their names `within` a folder."""
    hashed = hashlib.sha256()
    for path in paths:
        if within:
            hashed.update(os.fsencode(path).removeprefix(os.fsencode(within) + b"/") + b"\0")
        with contextlib.suppress(OSError):  # a link to nothing, or a file that was deleted
            hashed.update(path.read_bytes())
    return hashed.hexdigest()[:16]


def digest_of_folder(folder: Path, skip: Sequence[str] = ()) -> str:
    return digest(walk(folder, skip), folder)


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def open_text(path: Path, errors: str = "strict") -> TextIO:
    """Open UTF-8, UTF-16 or UTF-32 text, with or without a BOM, with any line ending."""
    try:
        file = path.open("rb")
        return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors)
    except OSError as error:
        raise InputError(Problem(f"can't be read: {error.strerror}", Place(path))) from error


def not_text(path: Path) -> InputError:
    """The error for a file that failed to decode, with the first line that is to blame."""
    with open_text(path, errors="replace") as file:
        line = next((number for number, text in enumerate(file, 1) if "\ufffd" in text), None)
    return InputError(Problem("is not UTF-8 or UTF-16 text", Place(path, line), "save it as UTF-8"))


def copy_plain(source: Path, target: Path, but: str = "") -> None:
    """Plain files only: they may come from a pull request, and a link could point anywhere."""
    if source.is_symlink() or source.name == but:
        return
    if source.is_dir():
        for child in source.iterdir():
            copy_plain(child, target / child.name, but)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def write_atomic(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the whole new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{threading.get_native_id()}.tmp")
    try:
        draft.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
