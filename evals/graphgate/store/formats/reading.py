"""Gives a stored file in today's format, whichever it was written in. Nothing here writes."""

import functools
import json
from pathlib import Path

from graphgate.change.lines import Change
from graphgate.errors import InputError, Place, Problem
from graphgate.store.formats import from_1
from graphgate.store.formats.migration import Data, FolderView, Migration, blaming, edit_json
from graphgate.store.records import FORMAT
from graphgate.store.reference import Reference

MIGRATIONS: dict[int, Migration] = {1: from_1.MIGRATION}  # by the format that each starts from


def content_of(path: Path) -> bytes | None:
    """Return a file's content, upgraded if it is part of an older run folder. None if it is absent.

    Raises InputError if it can't be read, or is too damaged to be upgraded.
    """
    folder = _folder_of(path)
    stored_format = older_format_of(folder)
    if stored_format is None:
        return _read(path)
    return upgraded_view(folder, stored_format).read(path.relative_to(folder).as_posix())


def upgrade_document(document: Data, path: Path) -> None:
    """Upgrade a record that has its own format number. Raises InputError if that is unknown."""
    number = document.get("format", FORMAT)
    if number not in (*MIGRATIONS, FORMAT):
        message = f"has format {number}, and this graphgate reads formats 1 to {FORMAT}"
        raise InputError(Problem(message, Place(path), "upgrade graphgate"))
    with blaming(path):
        for older in range(number, FORMAT):
            MIGRATIONS[older].upgrade_document(document, path)
    document["format"] = FORMAT


def older_format_of(folder: Path) -> int | None:
    """Return the format of a run folder, if it is an older one. Its run.json speaks for all of it.

    A run that lies within it, such as against/, has its own run.json and its own format.
    """
    manifest_file = folder / "run.json"
    if not manifest_file.is_file():
        return None
    try:
        number = json.loads(manifest_file.read_bytes())["format"]
        return int(number) if number in MIGRATIONS else None
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return None  # whoever reads the manifest says what is wrong with it


def upgraded_view(folder: Path, stored_format: int) -> FolderView:
    """Return a view of an older run folder in today's format."""
    stored = stored_view(folder, stored_format)
    view = stored
    for older in range(stored_format, FORMAT):
        view = FolderView(folder, functools.partial(_migrated, MIGRATIONS[older], view))

    def read(name: str) -> bytes | None:
        content = view.read(name)
        if content is None or name != "run.json":
            return content
        with blaming(folder / name):
            intact_files = MIGRATIONS[stored_format].intact_files(stored)
        return edit_json(content, lambda manifest: _hash_anew(manifest, intact_files, view))

    return FolderView(folder, read)


def stored_view(folder: Path, stored_format: int) -> FolderView:
    """Return a view of an older run folder as it was written, even if its upgrade was cut short."""

    def read(name: str) -> bytes | None:
        original = originals_of(folder, stored_format) / name
        if original.is_file():
            return _read(original)
        return _read(folder / name)

    return FolderView(folder, read)


def originals_of(folder: Path, stored_format: int) -> Path:
    """Return where an upgrade on disk keeps the files that it replaces, until it is complete."""
    return folder / f".format-{stored_format}"


def _migrated(migration: Migration, older: FolderView, name: str) -> bytes | None:
    with blaming(older.path / name):
        return migration.upgrade_file(older, name)


def _hash_anew(manifest: Data, intact_files: list[str], upgraded: FolderView) -> None:
    """Give each intact file today's hash. An altered one keeps a hash that it does not match."""
    for name in intact_files:
        data = upgraded.load(name) or {}
        with blaming(upgraded.path / name):
            if name == "change.json":
                manifest["change"] = Change.model_validate(data).digest
            else:
                upgrade_document(data, upgraded.path / name)
                manifest["settings"]["reference_hash"] = Reference.model_validate(data).digest


def _folder_of(path: Path) -> Path:
    """Return the run folder that a file belongs to, if it belongs to one."""
    if (path.parent / "run.json").is_file():
        return path.parent
    if path.match("variants/*/*"):
        return path.parents[2]
    if path.match("questions/*"):
        return path.parents[1]
    return path.parent


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise InputError(Problem(f"can't be read: {error.strerror}", Place(path))) from error
