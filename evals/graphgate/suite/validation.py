"""Turns pydantic's errors into problems with a file, a line and a fix."""

import copy
import typing
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from graphgate.errors import InputError, Problem
from graphgate.suite import hints
from graphgate.suite.document import Document, Keys

Model = TypeVar("Model", bound=BaseModel)


def validate(model: type[Model], document: Document) -> tuple[Model, list[Problem]]:
    """Validate what can be validated. Bad keys are left out, so that later checks still run."""
    data = copy.deepcopy(document.data)
    problems: list[Problem] = []
    while True:
        try:
            return model.model_validate(data), document.problems + problems
        except ValidationError as error:
            details = error.errors()
        if not problems:  # a later round's errors may come from the keys that were left out
            problems = [_problem(model, document, detail) for detail in details]
        bad_keys = dict.fromkeys(_written(data, detail["loc"]) for detail in details)
        if () in bad_keys:  # the whole document is at fault
            raise InputError(*document.problems, *problems)
        for keys in sorted(bad_keys, key=len, reverse=True):
            _remove(data, keys)


def _remove(data: Any, keys: Keys) -> None:
    holder = data
    for key in keys[:-1]:
        holder = holder[key]
    del holder[keys[-1]]


def _written(data: Any, location: Keys) -> Keys:
    """Return the leading part of pydantic's location that names keys in the file."""
    for depth, key in enumerate(location):
        if not isinstance(data, dict) or key not in data:
            return location[:depth]
        data = data[key]
    return location


def _problem(model: type[BaseModel], document: Document, detail: ErrorDetails) -> Problem:
    """Put one of pydantic's errors in the user's terms."""
    location = detail["loc"]
    keys = _written(document.data, location)
    place = document.place(*keys)
    path = ".".join(map(str, keys))
    if detail["type"] == "extra_forbidden":
        fix = hints.for_key(str(location[-1]), _keys_at(model, location[:-1]))
        return Problem(f"unknown key `{path}`", place, fix)
    if detail["type"] == "missing":
        within = f" from `{path}`" if path else ""
        return Problem(f"`{location[-1]}` is missing{within}", place, f"add `{location[-1]}: ...`")
    if detail["type"] in ("model_type", "dict_type"):
        return Problem(f"`{path}` should hold keys and values", place, "write it as {key: value}")
    validator_error = detail.get("ctx", {}).get("error")
    if validator_error:
        return Problem(f"`{path}`: {validator_error}", place, getattr(validator_error, "fix", None))
    return Problem(f"`{path}`: {detail['msg'].removeprefix('Input ')}", place)


def _keys_at(kind: Any, location: Keys) -> list[str]:
    """Return the keys that are allowed in the section at `location`, within the type `kind`."""
    if typing.get_origin(kind) is dict:
        return _keys_at(typing.get_args(kind)[1], location[1:])
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return _keys_at(typing.get_args(kind)[0], location)  # X | None
    if not location:
        return list(kind.model_fields)
    return _keys_at(kind.model_fields[str(location[0])].annotation, location[1:])
