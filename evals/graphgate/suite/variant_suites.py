"""The suite as one variant has it, where that sets its own model, command, preset or evals."""

from typing import Any

from graphgate.errors import Problem
from graphgate.suite.document import Document, Keys

_MOVED: dict[str, Keys] = {
    "model": ("model",),
    "command": ("server", "command"),
    "preset": ("preset",),
    "evals": ("evals",),
}
# Two sides can be paired only on the same questions.
_OF_QUESTIONS = (
    "benchmark",
    "scoring",
    "examples",
    "subjects",
    "data",
    "revision",
    "protocol",
    "blank_images",
)


def document_of(ancestry: list[str], whole: Document, problems: list[Problem]) -> Document | None:
    """None if neither the variant nor one that it extends sets any of them."""
    document = whole
    for name in ancestry:
        written = (whole.data.get("variants") or {}).get(name)
        for key, to in _MOVED.items():
            if isinstance(written, dict) and written.get(key) is not None:
                document = _with(document, ("variants", name, key), to, written[key])
                problems += _changed_questions(whole, name) if key == "evals" else []
    if document is whole:
        return None
    document.data["evals"] = {
        k: v for k, v in (document.data.get("evals") or {}).items() if v is not None
    }
    if document.data.get("preset") is None:  # so that both models are sampled alike
        document = _with(document, ("model",), ("preset",), whole.data["model"], whole)
    return document


def _with(
    base: Document, at: Keys, to: Keys, value: Any, source: Document | None = None
) -> Document:
    places = {}
    for keys, place in (source or base).places.items():
        if keys[: len(at)] == at:
            places[(*to, *keys[len(at) :])] = place
    for key in reversed(to):
        value = {key: value}
    kept = {key: item for key, item in base.data.items() if (key,) != to or key == "evals"}
    return Document(value, places).over(Document(kept, base.places))


def _changed_questions(whole: Document, name: str) -> list[Problem]:
    found, own = [], whole.data["variants"][name]["evals"]
    for key, spec in own.items() if isinstance(own, dict) else ():
        shared = (whole.data.get("evals") or {}).get(key)
        if not (isinstance(spec, dict) and isinstance(shared, dict)):
            continue
        for field in _OF_QUESTIONS:
            if field in spec and spec[field] != shared.get(field):
                message = f"with its own `{field}`, {name} could not be compared on {key}"
                fix = "give that eval another name, with `benchmark: ...`"
                found.append(
                    Problem(message, whole.place("variants", name, "evals", key, field), fix)
                )
    return found
