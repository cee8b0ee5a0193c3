"""Requests whose replies must fit a JSON schema, a regular expression or a grammar."""

import json
import random

from graphgate.engine.replies import Body
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import constrained, shapes
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.steps.probes.traffic.shapes import Schema
from graphgate.store.result import Finding, finding

# No question names the shape, so that a real model does not keep to it by itself.
_QUESTION = "Describe a door."
_JSON_QUESTION = "Describe a door, in JSON."  # DeepSeek refuses `json_object` without the word
_CAPS = (32, 48)
_SHORT_CAPS = (12, 12)
_HUES = ("red", "tan", "grey", "green", "blue")  # two begin alike
_SHOWN_CHARACTERS = 80
# Each with its shape.
_GRAMMARS = {
    'root ::= term (("+" | "*") term){2,3} "="\nterm ::= [1-9] | "(" [x-z] ")"': (
        r"(?:[1-9]|\([x-z]\))(?:[+*](?:[1-9]|\([x-z]\))){2,3}="
    ),
    'root ::= pair ";" pair (";" pair)?\npair ::= ("up" | "on") ":" [0-4]': (
        "(?:up|on):[0-4](?:;(?:up|on):[0-4]){1,2}"
    ),
}


def _flat_schema(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    hue = {"type": "string", "enum": rng.sample(_HUES, 3)}
    return _with_schema(sizes, ask, shapes.object_of(hue=hue, wet={"type": "boolean"}))


def _nested_schema(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    size = {"type": "integer", "enum": rng.sample(range(1, 30), 4)}
    size_or_none = {"anyOf": [size, {"type": "null"}]}  # DeepSeek refuses a `$ref` among these
    item = {"$ref": "#/$defs/size"}
    schema = shapes.object_of(cm={"type": "array", "items": item, "minItems": 2, "maxItems": 3})
    return _with_schema(sizes, ask, schema | {"$defs": {"size": size_or_none}})


def _with_schema(sizes: Sizes, ask: Ask, schema: Schema) -> Ask:
    named = {"name": "door", "schema": schema, "strict": True}
    wanted = {"type": "json_schema", "json_schema": named}
    return constrained.request(ask, sizes, _JSON_QUESTION, _CAPS, response_format=wanted)


def _any_object(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    wanted = {"type": "json_object"}
    return constrained.request(ask, sizes, _JSON_QUESTION, _SHORT_CAPS, response_format=wanted)


def _regex(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Draw an expression that repeats itself, so that some drafts are right and some forbidden."""
    letters = "".join(rng.sample("abcdefgh", 2))
    regex = f"(?:[{letters}][0-2]-){{{rng.randint(3, 5)}}}(?:yes|no)"
    return constrained.request(ask, sizes, _QUESTION, _CAPS, regex=regex)


def _ebnf(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    if not sizes.chat.takes_ebnf:
        return _regex(rng, sizes, ask)
    return constrained.request(ask, sizes, _QUESTION, _CAPS, ebnf=rng.choice(list(_GRAMMARS)))


def _rule(reply: ProbeReply, limits: Limits) -> Finding | None:
    """Fail a finished reply that does not fit, and one that is cut off and never could."""
    if constrained.may_be_stopped(reply):
        return None
    for text, is_finished in constrained.texts_of(reply):
        field = _broken_field(reply.fields, text, is_finished=is_finished)
        if field:
            said = repr(text[:_SHOWN_CHARACTERS])
            return finding(
                "fail",
                "unfit_reply",
                case=reply.case,
                field=field,
                said=said,
                is_finished=is_finished,
            )
    return None


def _broken_field(fields: Body, text: str, *, is_finished: bool) -> str | None:
    """Return the name of the request's constraint, if the text does not keep to it."""
    matches = shapes.fits if is_finished else shapes.could_fit
    wanted = fields.get("response_format", {})
    shape_by_field = {"regex": fields.get("regex"), "ebnf": _GRAMMARS.get(fields.get("ebnf", ""))}
    if wanted.get("type") == "json_schema":
        shape_by_field["response_format"] = shapes.of_schema(wanted["json_schema"]["schema"])
    if wanted.get("type") == "json_object":
        shape_by_field["response_format"] = shapes.START_OF_AN_OBJECT
        if is_finished and not _is_json(text):
            return "response_format"
    for field, shape in shape_by_field.items():
        if shape and not matches(shape, text):
            return field
    return None


def _is_json(text: str) -> bool:
    try:
        json.loads(text, strict=False)
    except ValueError:
        return False
    return True


def _is_seen(reply: ProbeReply) -> bool:
    """Say whether a reply was constrained to its end."""
    is_constrained = reply.fields.keys() & {"regex", "ebnf", "response_format"}
    return bool(is_constrained) and constrained.is_finished(reply, reply.finish_reason)


DRAW = Draw(
    "schemas, regular expressions and grammars",
    (_flat_schema, _nested_schema, _any_object, _regex, _ebnf),
    applies=lambda sizes: sizes.chat.takes_grammars,
    rule=_rule,
    is_seen=_is_seen,
)
