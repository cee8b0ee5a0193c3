"""Reads and writes JSON and JSON Lines files of records, which a crash may have cut short.

Whatever format a file has on disk, its reader gets today's records.
"""

import io
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from graphgate.errors import InputError, Place, Problem
from graphgate.store.formats import reading

Model = TypeVar("Model", bound=BaseModel)


def read(model: type[Model], path: Path, what: str) -> Model:
    """Read a file of one record. Raises InputError if it is absent, damaged or of a later format.

    `what` names the record in that error, as in "a reference".
    """
    record = read_if_there(model, path, what)
    if record is None:
        raise InputError(Problem("can't be read: No such file or directory", Place(path)))
    return record


def read_if_there(model: type[Model], path: Path, what: str) -> Model | None:
    """Read a file of one record as `read` does, or return None if there is no such file."""
    content = reading.content_of(path)
    if content is None:
        return None
    try:
        data = json.loads(content)
        if isinstance(data, dict) and "format" in model.model_fields:
            reading.upgrade_document(data, path)
        return model.model_validate(data)
    except (ValueError, RecursionError) as error:
        raise InputError(Problem(f"is not {what}: {_cause(error)}", Place(path))) from error


def part(model: type[Model], whole: BaseModel, path: Path) -> Model:
    """Read a step's own record from the keys that a shared record leaves to the steps."""
    try:
        return model.model_validate(whole.model_extra)
    except ValidationError as error:
        raise InputError(Problem(f"is damaged: {_cause(error)}", Place(path))) from error


def lines(model: type[Model], path: Path) -> Iterator[Model]:
    """Yield the records of a JSON Lines file, if it is there. Raises InputError for a bad line."""
    if not path.is_file():
        return
    content = reading.content_of(path) or b""
    for number, line in _whole(io.BytesIO(content)):
        try:
            yield model.model_validate_json(line)
        except ValidationError as error:
            message = f"is damaged: {_cause(error)}"
            fix = "delete that line, and resume"
            raise InputError(Problem(message, Place(path, number), fix)) from error


def whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the number and the bytes of each whole line of a file, just as it is on disk."""
    if path.is_file():
        with path.open("rb") as file:
            yield from _whole(file)


def append(path: Path, record: BaseModel) -> None:
    """Add a line, in place of a torn one if the file ends in that."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        size = file.tell()
        if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
            file.truncate(path.read_bytes().rfind(b"\n") + 1)
        file.write(record.model_dump_json(exclude_defaults=True).encode() + b"\n")


def _whole(all_lines: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Number the lines, and leave out blank ones and a last one that a crash left with no end."""
    for number, line in enumerate(all_lines, 1):
        if line.endswith(b"\n") and line.strip():
            yield number, line


def _cause(error: Exception) -> str:
    """Say in one line why a file could not be parsed or validated."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    key = ".".join(str(step) for step in first["loc"])
    return f"{key} {first['msg']}".strip()
