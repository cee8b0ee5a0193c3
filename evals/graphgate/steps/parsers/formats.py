"""How a model writes a thought and its tool calls, as templates that any text can be put into."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel

from graphgate.engine.forcing import NAME

ARGUMENTS = "{arguments}"  # their place in the template of a call
_FIELD = re.compile(r"\{(key|value|type|is_string)\}")
_JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}


class Call(NamedTuple):
    name: str
    arguments: Mapping[str, Any]


class ThoughtFormat(BaseModel, frozen=True):
    """The markers around a thought, and around the answer that follows it."""

    start: str
    end: str
    answer_start: str = ""
    answer_end: str = ""
    tool_start: str = ""  # it ends a thought too
    markers: tuple[str, ...] = ()  # all that the detector knows

    def write(self, thought: str, answer: str) -> str:
        return self.start + thought + self.end + self.answer_start + answer + self.answer_end


class Notation(BaseModel, frozen=True):
    """How a call's arguments are written."""

    # Of one argument, with the fields of `_FIELD`. With none, all of them are one JSON object.
    argument: str = ""
    separator: str = ""
    around: tuple[str, str] = ("", "")
    # How a value is written: `raw` is a string as it is, and anything else as JSON. `nested`
    # writes the members of an object or an array as arguments too.
    values: str = "raw"
    quote: str = ""  # around each string, if the values are `nested`

    def write(self, arguments: Mapping[str, Any]) -> str:
        if not self.argument:
            return json.dumps(arguments, ensure_ascii=False)
        members = [self._argument(key, value) for key, value in arguments.items()]
        return self.around[0] + self.separator.join(members) + self.around[1]

    def _argument(self, key: str, value: Any) -> str:
        fields = {
            "key": key,
            "value": self._value(value),
            "type": _JSON_TYPES[type(value)],
            "is_string": json.dumps(isinstance(value, str)),
        }
        return _FIELD.sub(lambda match: fields[match[1]], self.argument)

    def _value(self, value: Any) -> str:
        if self.values == "python":
            return repr(value)
        if isinstance(value, str):
            return self.quote + value + self.quote
        if self.values == "nested" and isinstance(value, dict):
            return self.write(value)
        if self.values == "nested" and isinstance(value, list):
            if self.quote:
                return "[" + self.separator.join(self._value(item) for item in value) + "]"
            return "".join(self._argument("item", item) for item in value)
        return json.dumps(value, ensure_ascii=False)


class CallFormat(BaseModel, frozen=True):
    """What surrounds a reply's tool calls, and each of them."""

    call: str  # with `NAME` and `ARGUMENTS`
    notation: Notation = Notation()
    start: str = ""
    separator: str = ""
    end: str = ""
    takes_several: bool = True
    # What the grammar of `tool_choice: required` holds the model to, if that is known.
    required: "CallFormat | None" = None
    markers: tuple[str, ...] = ()  # all that the detector knows

    def write(self, calls: Sequence[Call]) -> str:
        written = []
        for call in calls:
            named = self.call.replace(NAME, call.name)
            written.append(named.replace(ARGUMENTS, self.notation.write(call.arguments)))
        return self.start + self.separator.join(written) + self.end


# What SGLang requires of a model whose detector has no grammar.
JSON_ARRAY = CallFormat(
    start="[", call=f'{{"name": "{NAME}", "parameters": {ARGUMENTS}}}', separator=", ", end="]"
)
