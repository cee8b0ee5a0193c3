"""Reading, hashing and copying files, and writing them so that a crash can't tear them."""

import fnmatch
import hashlib
import io
import json
import os
import re
import shutil
import threading
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TextIO

from graphgate.errors import InputError, Place, Problem

NOT_SOURCE = ("__pycache__", ".git")


def walk(folder: Path, skip: Sequence[str] = ()) -> Iterator[Path]:
    """Yield every file below a folder, through links too. `skip` has patterns of relative paths."""
    for name in names_in(folder, skip):
        yield folder / name


def names_in(folder: Path, skip: Sequence[str] = ()) -> Iterator[str]:
    """Yield the relative path of each file that `walk` yields, as text, which is much quicker."""
    skipped = re.compile("|".join(map(fnmatch.translate, skip)))
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = sorted(set(subfolders).difference(NOT_SOURCE))
        inside = os.path.relpath(parent, folder)
        for name in sorted(names):
            relative = name if inside == "." else f"{inside}/{name}"
            if not (skip and skipped.match(relative)):
                yield relative


def bytes_of(path: str | Path) -> bytes:
    """Return a file's bytes, or none for a link to nothing or a file that was deleted."""
    try:
        with io.FileIO(path) as file:
            return file.readall()
    except OSError:
        return b""


def digest(paths: Iterable[str | Path], within: Path | None = None) -> str:
    """Hash these files' contents, and also their names `within` a folder if one is given."""
    hashed = hashlib.sha256()
    prefix = os.fsencode(f"{within}/")
    for path in paths:
        if within:
            hashed.update(os.fsencode(path).removeprefix(prefix) + b"\0")
        hashed.update(bytes_of(path))
    return hashed.hexdigest()[:16]


def digest_of_names(folder: Path, names: Iterable[str]) -> str:
    """Hash the names and the contents of these files of a folder."""
    prefix = f"{folder}/"
    return digest((prefix + name for name in names), folder)


def digest_of_folder(folder: Path, skip: Sequence[str] = ()) -> str:
    return digest_of_names(folder, names_in(folder, skip))


def digest_of(value: object) -> str:
    """Hash a value as JSON, so that the order of its keys does not count."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def open_text(path: Path, errors: str = "strict") -> TextIO:
    """Open UTF-8, UTF-16 or UTF-32 text, with or without a BOM, with any line ending."""
    try:
        file = path.open("rb")
        return io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), errors)
    except OSError as error:
        raise InputError(Problem(f"can't be read: {error.strerror}", Place(path))) from error


def not_text(path: Path) -> InputError:
    """Return the error for a file that failed to decode, with the first line that is to blame."""
    line = None
    with open_text(path, errors="replace") as file:
        for number, text in enumerate(file, 1):
            if "\ufffd" in text:  # which has replaced what could not be decoded
                line = number
                break
    return InputError(Problem("is not UTF-8 or UTF-16 text", Place(path, line), "save it as UTF-8"))


def copy_plain(source: Path, target: Path, but: str = "") -> None:
    """Copy a file or a folder, without links, special files or anything that is named `but`.

    The files may come from a pull request, and a link could point anywhere.
    """
    if source.is_symlink() or source.name == but:
        return
    if source.is_dir():
        for child in source.iterdir():
            copy_plain(child, target / child.name, but)
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)


def write_atomic(path: Path, content: str | bytes) -> None:
    """Write a file so that readers see the old one or the whole new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{threading.get_native_id()}.tmp")
    try:
        if isinstance(content, str):
            content = content.encode(errors="replace")
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
