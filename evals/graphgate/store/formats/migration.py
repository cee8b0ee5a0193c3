"""What a migration is: the step from one stored format to the next, made on raw JSON."""

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphgate.errors import InputError, Place, Problem

Data = dict[str, Any]


@dataclass(frozen=True)
class FolderView:
    """A run folder as it is in one format, which need not be the format on disk."""

    path: Path
    read: Callable[[str], bytes | None]  # takes a path within it; gives None if there is no file

    def load(self, name: str) -> Data | None:
        """Parse one of its JSON files, if it is there. Raises InputError if that is damaged."""
        content = self.read(name)
        if content is None:
            return None
        with blaming(self.path / name):
            return dict(json.loads(content))


@dataclass(frozen=True)
class Migration:
    """How the files of one format become those of the next. It writes nothing itself."""

    # Gives the next format's content of a run folder's file, from the whole folder in this format.
    upgrade_file: Callable[[FolderView, str], bytes | None]
    # Edits a reference or a result. These lie anywhere, so they go by their own format number.
    upgrade_document: Callable[[Data, Path], None]
    # Names the files that still have the hash which run.json holds, as this format took it.
    intact_files: Callable[[FolderView], list[str]]


@contextlib.contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn the errors that a damaged file causes in a migration into an InputError about it."""
    try:
        yield
    except KeyError as error:
        raise InputError(Problem(f"is damaged: it lacks the key {error}", Place(path))) from error
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
        raise InputError(Problem(f"is damaged: {error}", Place(path))) from error


def edit_json(content: bytes, edit: Callable[[Data], None]) -> bytes:
    """Return a JSON file's content after an edit."""
    data = json.loads(content)
    edit(data)
    return json.dumps(data, indent=1).encode() + b"\n"


def edit_lines(content: bytes, edit: Callable[[Data], None]) -> bytes:
    """Return a JSON Lines file's content after an edit of each line.

    Every line keeps its number, and a damaged or torn one stays as it is, for its reader to judge.
    """
    *lines, torn_end = content.split(b"\n")
    edited_lines = []
    for line in lines:
        try:
            data = json.loads(line)
            edit(data)
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            edited_lines.append(line)
        else:
            edited_lines.append(json.dumps(data, separators=(",", ":")).encode())
    return b"\n".join([*edited_lines, torn_end])
