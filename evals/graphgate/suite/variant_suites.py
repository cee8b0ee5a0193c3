"""Builds the suite as one variant has it, if that sets its own model, command, preset or evals."""

from collections.abc import Iterator
from typing import Any

from graphgate.errors import Place, Problem
from graphgate.suite.document import Document, Keys, without_nulls
from graphgate.suite.schema import QuestionsSpec

# The keys that a variant may set for itself, each with the suite's keys that it stands in for.
_MOVED: dict[str, Keys] = {
    "model": ("model",),
    "command": ("server", "command"),
    "preset": ("preset",),
    "evals": ("evals",),
}


def document_of(ancestry: list[str], whole: Document, problems: list[Problem]) -> Document | None:
    """Return a sound suite's document as the last variant of `ancestry` has it.

    Return None if neither that variant nor one that it extends sets a model, command, preset or
    evals. What is wrong with their evals is added to `problems`.
    """
    document = whole
    variants = whole.data.get("variants") or {}
    for name in ancestry:
        written = variants.get(name) or {}
        for key, to in _MOVED.items():
            if written.get(key) is not None:
                places = whole.places_moved(("variants", name, key), to)
                document = _with(document, to, written[key], places)
        problems += _changed_questions(whole, name, written.get("evals") or {})
    if document is whole:
        return None
    document.data["evals"] = without_nulls(document.data.get("evals"))
    if document.data.get("preset") is None:  # so that both models are sampled alike
        places = whole.places_moved(("model",), ("preset",))
        document = _with(document, ("preset",), whole.data["model"], places)
    return document


def _with(base: Document, to: Keys, value: Any, places: dict[Keys, Place]) -> Document:
    """Return `base` with a value at the keys `to`. Evals are merged, and all else is replaced."""
    nested = value
    for key in reversed(to):
        nested = {key: nested}
    kept = {key: item for key, item in base.data.items() if (key,) != to or key == "evals"}
    return Document(nested, places).over(Document(kept, base.places))


def _changed_questions(whole: Document, name: str, evals: dict[str, Any]) -> Iterator[Problem]:
    """Yield a problem for each key with which a variant changes the questions of a suite's eval."""
    fix = "give that eval another name, with `benchmark: ...`"
    shared = without_nulls(whole.data.get("evals"))
    for key, spec in without_nulls(evals).items():
        for field in QuestionsSpec.model_fields:
            if key in shared and field in spec and spec[field] != shared[key].get(field):
                message = f"with its own `{field}`, {name} could not be compared on {key}"
                yield Problem(message, whole.place("variants", name, "evals", key, field), fix)
