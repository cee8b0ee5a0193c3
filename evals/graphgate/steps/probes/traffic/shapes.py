"""Says whether a text has a shape, or could be the start of a text that has.

A shape is a regular expression. The JSON schemas that `traffic` draws have no recursion, so each
of them is one too.
"""

import itertools
import json
import re
from typing import Any

Schema = dict[str, Any]

_PIECE = re.compile(r"(\(\?:|\{\d+(?:,\d*)?\}|[()|?*+])|\[(?:\\.|[^\]])+\]|\\.|.", re.DOTALL)
_COMMA = r"\s*,\s*"
# A start of any JSON object, as far as its first key shows. The rest may nest without end.
START_OF_AN_OBJECT = r'\{\s*(?:\}|"(?:[^"\\]|\\.)*"\s*:[\s\S]*)'


def fits(shape: str, text: str) -> bool:
    return bool(re.fullmatch(shape, text))


def could_fit(shape: str, text: str) -> bool:
    """Say whether the text is a start of one that fits."""
    return fits(_PIECE.sub(_or_the_end, shape), text)


def _or_the_end(piece: re.Match[str]) -> str:
    """Let the text end where a character is due. An operator stays as it is."""
    return piece[1] or rf"(?:{piece[0]}|\Z)"


def of_schema(schema: Schema, definitions: Schema | None = None) -> str:
    """Return the shape of the JSON that fits a schema. Every property must be required."""
    definitions = schema.get("$defs", definitions) or {}
    if "$ref" in schema:
        return of_schema(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        return any_of([of_schema(option, definitions) for option in schema["anyOf"]])
    if "enum" in schema:
        return any_of([re.escape(json.dumps(value)) for value in schema["enum"]])
    if schema["type"] == "object":
        return _of_object(schema["properties"], definitions)
    if schema["type"] == "array":
        item = of_schema(schema["items"], definitions)
        further = f"{{{schema['minItems'] - 1},{schema['maxItems'] - 1}}}"
        return rf"\[\s*{item}(?:{_COMMA}{item}){further}\s*\]"
    return {"boolean": "(?:true|false)", "null": "null"}[schema["type"]]


def _of_object(properties: Schema, definitions: Schema) -> str:
    members = []
    for name, value in properties.items():
        members.append(rf'"{name}"\s*:\s*{of_schema(value, definitions)}')
    in_any_order = any_of([_COMMA.join(order) for order in itertools.permutations(members)])
    return rf"\{{\s*{in_any_order}\s*\}}"


def any_of(shapes: list[str]) -> str:
    return f"(?:{'|'.join(shapes)})"


def object_of(**properties: Schema) -> Schema:
    """Return the schema of an object that has all these properties, and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
