"""Says what SGLang told its engine for a request, and which outputs its grammar would allow."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from typing import Any

import xgrammar

from graphgate.engine.forcing import Generation, Output

_OPTIONS = ("skip_special_tokens", "spaces_between_special_tokens", "no_stop_trim", "stop")
_CONSTRAINTS = ("structural_tag", "json_schema", "ebnf")
_COMPILER = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1)


def generations(request: Any, outputs: list[Output]) -> Iterator[Generation]:
    """Yield a record for each output of one of the engine's requests."""
    sampling = request.sampling_params
    options = {name: sampling.get(name) for name in _OPTIONS}
    options["require_reasoning"] = request.require_reasoning
    digest = ""
    grammar = None
    for kind in _CONSTRAINTS:
        if sampling.get(kind):
            digest = digest_of(sampling[kind])
            grammar = _compiled(kind, sampling[kind])
    for output in outputs:
        generation = Generation(options=options, grammar=digest)
        if grammar:
            matcher = xgrammar.GrammarMatcher(grammar, terminate_without_stop_token=True)
            generation.is_allowed = matcher.accept_string(output.text) and matcher.is_terminated()
        yield generation


def digest_of(constraint: str) -> str:
    """Hash a constraint. Its lists of strings are sorted, as SGLang makes some from sets."""
    with contextlib.suppress(ValueError):  # EBNF is no JSON
        constraint = json.dumps(json.loads(constraint, object_hook=_with_sorted_strings))
    return hashlib.sha256(constraint.encode()).hexdigest()[:12]


def _with_sorted_strings(node: dict[str, Any]) -> dict[str, Any]:
    for value in node.values():
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            value.sort()
    return node


def _compiled(kind: str, constraint: str) -> Any:
    """Compile a constraint. Return None if it is not sound, or names tokens of a vocabulary."""
    try:
        if kind == "json_schema":
            return _COMPILER.compile_json_schema(constraint)
        if kind == "ebnf":
            return _COMPILER.compile_grammar(constraint)
        return _COMPILER.compile_structural_tag(_in_todays_form(json.loads(constraint)))
    except (RuntimeError, ValueError):
        return None


def _in_todays_form(tag: dict[str, Any]) -> dict[str, Any]:
    """Turn a structural tag of the older kind, which lists structures, into one with a format."""
    if "structures" not in tag:
        return tag
    tags = []
    for structure in tag["structures"]:
        content = {"type": "json_schema", "json_schema": structure["schema"] or {}}
        tags.append({"begin": structure["begin"], "content": content, "end": structure["end"]})
    triggered = {
        "type": "triggered_tags",
        "triggers": tag["triggers"],
        "tags": tags,
        "at_least_one": bool(tag.get("at_least_one")),
    }
    return {"type": "structural_tag", "format": triggered}
