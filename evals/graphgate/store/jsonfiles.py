"""JSON and JSON Lines files of records, which a crash may have cut short."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from graphgate.common import files
from graphgate.errors import InputError, Place, Problem
from graphgate.store import legacy
from graphgate.store.records import FORMAT

Model = TypeVar("Model", bound=BaseModel)


def read(model: type[Model], path: Path, what: str) -> Model:
    """One record. Raises InputError if it is damaged or was written in a later format."""
    try:
        with files.open_text(path) as file:
            data = json.load(file)
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            message = f"has format {data['format']}, and this graphgate reads format {FORMAT}"
            raise InputError(Problem(message, Place(path), "upgrade graphgate"))
        legacy.upgrade(model.__name__, data, path)
        return model.model_validate(data)
    except (ValueError, RecursionError) as error:
        raise InputError(Problem(f"is not {what}: {_cause(error)}", Place(path))) from error


def part(model: type[Model], whole: BaseModel, path: Path) -> Model:
    """The keys that `model` has, among those that a shared record leaves to the steps."""
    try:
        return model.model_validate(whole.model_extra)
    except ValidationError as error:
        raise InputError(Problem(f"is damaged: {_cause(error)}", Place(path))) from error


def whole_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """With their numbers. A last line with no end was torn by a crash, and is left out."""
    if path.is_file():
        with path.open("rb") as file:
            for number, line in enumerate(file, 1):
                if line.endswith(b"\n") and line.strip():
                    yield number, line


def lines(model: type[Model], path: Path) -> Iterator[Model]:
    for number, line in whole_lines(path):
        try:
            yield model.model_validate_json(line)
        except ValidationError as error:
            message, fix = f"is damaged: {_cause(error)}", "delete that line, and resume"
            raise InputError(Problem(message, Place(path, number), fix)) from error


def append(path: Path, record: BaseModel) -> None:
    """Add a line, in place of a torn one if the file ends in that."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        if file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n":
            file.truncate(path.read_bytes().rfind(b"\n") + 1)
        file.write(record.model_dump_json(exclude_defaults=True).encode() + b"\n")


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))} {first['msg']}".strip()
