"""Applies `--set KEY=VALUE`, which replaces some of a suite's values."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.suite import document as documents
from graphgate.suite.document import Document, Spelling

_PLACE = Place(Path("the command line"))  # its folder is the working one, as paths there expect


def of_options(examples: int | None, model: str | None, probes: Sequence[str]) -> list[str]:
    """Return the overrides that `--examples`, `--model` and `--probes` are short for."""
    overrides = []
    if examples:
        overrides.append(f"evals.*.examples={examples}")
    if model is not None:
        overrides.append(f"model={json.dumps(model)}")
    probe_names = []
    for listed in probes:
        for name in listed.split(","):
            probe_names.append(name.strip())
    if probe_names:
        overrides.append(f"probes={json.dumps(probe_names)}")
    return overrides


def applied(document: Document, overrides: Sequence[str], spelling: Spelling) -> Document:
    """Return the document with each `KEY=VALUE` laid over it in turn. Raises InputError."""
    for override in overrides:
        path, value = _split(override)
        targets = list(_walk(document.data, (), path, spelling))
        if path.startswith("evals.*."):  # also stands for those that only a variant has
            targets += _walk(document.data, (), f"variants.*.{path}", spelling)
        if not targets:
            raise InputError(Problem(f"`{path}` matches nothing in the suite", _PLACE))
        for keys in targets:
            _check_variant(document.data, keys)
            parsed = _parse_value(path, keys, value, spelling)
            secrets.learn(parsed.data)
            # The mappings round the value keep their places in the file.
            holders = document.places.keys() & {keys[:depth] for depth in range(len(keys))}
            parsed.places = {at: _PLACE for at in parsed.places if at not in holders}
            document = parsed.over(document)
    return document


def _split(override: str) -> tuple[str, str]:
    """Split `KEY=VALUE` into its dotted path and its value, which is learnt if it is a secret."""
    path, equals_sign, value = override.partition("=")
    last_key = path.rpartition(".")[2]
    secrets.learn({last_key: value})
    if not (equals_sign and path and value.strip()) or "\n" in value:
        fix = "write it as --set evals.gsm8k.threshold=0.9, with null to remove a key"
        message = f"`--set {re.split(r'[:= ]', override)[0]}` is not KEY=VALUE"
        raise InputError(Problem(message, fix=fix))
    return path, value


def _parse_value(path: str, keys: tuple[str, ...], value: str, spelling: Spelling) -> Document:
    """Return a document that has only this value at `keys`, read as it would be in a file."""
    lines = []
    for depth, key in enumerate(keys):
        lines.append(f"{' ' * depth}{json.dumps(key)}:")
    nested_keys = "\n".join(lines)
    try:
        return documents.parse(f"{nested_keys} {value}", _PLACE.file, spelling)
    except InputError as error:
        message = f"the value of `--set {path}` {error.problems[0].message}"
        raise InputError(Problem(message, fix="put it in quotes")) from None


def _walk(
    data: Any, keys: tuple[str, ...], path: str, spelling: Spelling
) -> Iterator[tuple[str, ...]]:
    """Yield the keys of each value that a dotted path means, where `*` stands for every key.

    `data` is the value at `keys`, and `path` is what is left to follow from there.
    """
    if not path:
        yield keys
        return
    mapping = data if isinstance(data, dict) else {}
    # A name that is there may have dots of its own, as `qwen3.5` does.
    leading_names = [key for key in mapping if f"{path}.".startswith(f"{key}.")]
    head = max(leading_names, key=len, default=path.partition(".")[0])
    rest = path[len(head) + 1 :]
    next_keys = list(documents.without_nulls(mapping)) if head == "*" else [spelling(keys, head)]
    for key in next_keys:
        yield from _walk(mapping.get(key), (*keys, key), rest, spelling)


def _check_variant(data: dict[str, Any], keys: tuple[str, ...]) -> None:
    """Raise InputError if the keys lead into a variant that the suite does not have.

    A misspelt name would otherwise add a variant, and cost a launch.
    """
    variants = data.get("variants")
    is_inside_a_variant = keys[0] == "variants" and len(keys) > 2
    if is_inside_a_variant and isinstance(variants, dict) and keys[1] not in variants:
        message = f"the suite has no variant `{keys[1]}`"
        raise InputError(Problem(message, _PLACE, suggest(keys[1], variants)))
