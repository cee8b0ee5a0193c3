"""`--set KEY=VALUE`: a suite with some of its values replaced."""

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
    """What `--examples`, `--model` and `--probes` are short for."""
    found = [f"evals.*.examples={examples}"] if examples else []
    found += [f"model={json.dumps(model)}"] if model is not None else []
    names = [name.strip() for listed in probes for name in listed.split(",")]
    return found + ([f"probes={json.dumps(names)}"] if names else [])


def applied(document: Document, overrides: Sequence[str], spelling: Spelling) -> Document:
    for override in overrides:
        path, is_pair, value = override.partition("=")
        secrets.learn({path.rpartition(".")[2]: value})
        if not (is_pair and path and value.strip()) or "\n" in value:
            fix = "write it as --set evals.gsm8k.threshold=0.9, with null to remove a key"
            message = f"`--set {re.split(r'[:= ]', override)[0]}` is not KEY=VALUE"
            raise InputError(Problem(message, fix=fix))
        meant = list(_walk(document.data, (), path, spelling))
        if path.startswith("evals.*."):  # also stands for those that only a variant has
            meant += _walk(document.data, (), f"variants.*.{path}", spelling)
        if not meant:
            raise InputError(Problem(f"`{path}` matches nothing in the suite", _PLACE))
        for keys in meant:
            _check_variant(document.data, keys)
            nested = "\n".join(f"{' ' * depth}{json.dumps(k)}:" for depth, k in enumerate(keys))
            try:
                parsed = documents.parse(f"{nested} {value}", _PLACE.file, spelling)
            except InputError as error:
                message = f"the value of `--set {path}` {error.problems[0].message}"
                raise InputError(Problem(message, fix="put it in quotes")) from None
            secrets.learn(parsed.data)
            # The mappings round the value keep their places in the file.
            holders = document.places.keys() & {keys[:depth] for depth in range(len(keys))}
            parsed.places = {at: _PLACE for at in parsed.places if at not in holders}
            document = parsed.over(document)
    return document


def _walk(
    data: Any, keys: tuple[str, ...], path: str, spelling: Spelling
) -> Iterator[tuple[str, ...]]:
    if not path:
        yield keys
        return
    known = data if isinstance(data, dict) else {}
    # A name that is there may have dots of its own, as `qwen3.5` does.
    whole = [key for key in known if f"{path}.".startswith(f"{key}.")]
    head = max(whole, key=len, default=path.partition(".")[0])
    for key in documents.without_nulls(known) if head == "*" else [spelling(keys, head)]:
        yield from _walk(known.get(key), (*keys, key), path[len(head) + 1 :], spelling)


def _check_variant(data: dict[str, Any], keys: tuple[str, ...]) -> None:
    """A misspelt name would otherwise add a variant, and cost a launch."""
    known = data.get("variants")
    if keys[0] == "variants" and keys[2:] and isinstance(known, dict) and keys[1] not in known:
        message = f"the suite has no variant `{keys[1]}`"
        raise InputError(Problem(message, _PLACE, suggest(keys[1], known)))
