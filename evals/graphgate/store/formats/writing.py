"""Brings a run folder on disk to today's format, before anything is added to it or taken from it.

So no folder mixes two formats, and state.json and the .jsonl files need no number of their own.
"""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from graphgate.common import files
from graphgate.store.formats import reading

_RECORDS = ("*.json", "questions/*.jsonl", "variants/*/*.json", "variants/*/*.jsonl")


def upgrade_folder(folder: Path) -> None:
    """Rewrite a run folder in today's format, if it has an older one. Raises InputError.

    It can be cut short at any point. The folder has the older format until run.json is replaced,
    which comes last, and until then its readers take each file from the copy of the originals.
    """
    stored_format = reading.older_format_of(folder)
    if stored_format is None:
        return
    stored = reading.stored_view(folder, stored_format)
    upgraded = reading.upgraded_view(folder, stored_format)
    new_contents = {}
    for name in _record_files(folder):
        content = upgraded.read(name)
        if content is not None and content != stored.read(name):
            new_contents[name] = content
    originals = reading.originals_of(folder, stored_format)
    for name, content in new_contents.items():
        original = stored.read(name)
        if original is not None:
            files.write_atomic(originals / name, original)
        files.write_atomic(folder / name, content)
    shutil.rmtree(originals, ignore_errors=True)


def copy_upgraded(folder: Path, parts: Sequence[str], target: Path, but: str = "") -> None:
    """Copy parts of a run folder in today's format, without any file or folder named `but`.

    Like `files.copy_plain`, it follows no link. The source stays as it is.
    """
    stored_format = reading.older_format_of(folder)
    if stored_format is None:
        for part in parts:
            files.copy_plain(folder / part, target / part, but)
        return
    # A migration may read any file at the folder's top.
    needed = {*parts, reading.originals_of(folder, stored_format).name}
    needed.update(path.name for path in folder.glob("*.json"))
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, folder.name)
        for part in needed:
            files.copy_plain(folder / part, copy / part, but)
        upgrade_folder(copy)
        copy_upgraded(copy, parts, target, but)


def _record_files(folder: Path) -> list[str]:
    """Name the files that a migration may change or add, with run.json last."""
    names = {"reference.json"}
    for pattern in _RECORDS:
        names.update(path.relative_to(folder).as_posix() for path in folder.glob(pattern))
    return [*sorted(names - {"run.json"}), "run.json"]
