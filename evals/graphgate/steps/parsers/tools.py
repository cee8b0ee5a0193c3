"""The tools that the requests declare, and calls of them."""

from typing import Any

from graphgate.steps.parsers.formats import Call


def _tool(name: str, properties: dict[str, Any], **schema: Any) -> dict[str, Any]:
    parameters = {"type": "object", "properties": properties, **schema}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def strict(tools: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the same tools, with a model held to their schemas."""
    return [tool | {"function": tool["function"] | {"strict": True}} for tool in tools]


_STRING = {"type": "string"}
_INTEGER = {"type": "integer"}
_NULL = {"type": "null"}

SIMPLE = [
    _tool("weather", {"city": _STRING, "days": _INTEGER}, required=["city"]),
    _tool("note", {"text": _STRING}),
    _tool("get_time", {}),
]
WEATHER = Call("weather", {"city": "Oslo", "days": 3})
NOTE = Call("note", {"text": "a b"})
TIME = Call("get_time", {})

TYPED = [
    _tool(
        "scalars",
        {"count": _INTEGER, "share": {"type": "number"}, "on": {"type": "boolean"}, "gap": _NULL},
    ),
    _tool(
        "lists",
        {
            "words": {"type": "array", "items": _STRING},
            "box": {"type": "object", "properties": {"side": _INTEGER, "tag": _STRING}},
            "none": {"type": "array"},
        },
    ),
    _tool(
        "unions",
        {
            "maybe": {"type": ["string", "null"]},
            "either": {"anyOf": [_INTEGER, _STRING]},
            "only": {"oneOf": [{"type": "number"}, _NULL]},
            "level": {"enum": ["low", 2, None]},
            "all": {"allOf": [_STRING, {"minLength": 1}]},
        },
    ),
    _tool(
        "links",
        {
            "place": {"$ref": "#/$defs/Place"},
            "size": {"$ref": "#/$defs/Size"},
            "name": {"anyOf": [{"$ref": "#/$defs/Name"}, _NULL]},
            "rows": {"type": "array", "items": {"$ref": "#/$defs/Size"}},
        },
        **{
            "$defs": {
                "Place": {"type": "object", "properties": {"zip": {"$ref": "#/$defs/Name"}}},
                "Size": {"type": "integer", "minimum": -5},
                "Name": _STRING,
            }
        },
    ),
]
OF_EACH_TYPE = {
    "numbers, a boolean and null": Call(
        "scalars", {"count": -12, "share": 2.5, "on": False, "gap": None}
    ),
    "very large and small numbers": Call(
        "scalars", {"count": 2**60 + 1, "share": 1e-07, "on": True}
    ),
    "objects in an array": Call("lists", {"none": [{"a": [1, {}]}, {"a": None}], "box": {}}),
    "arrays and an object": Call(
        "lists", {"words": ["x", "y z"], "box": {"side": 4, "tag": "7"}, "none": []}
    ),
    "unions that are null": Call("unions", {"maybe": None, "only": None, "level": None}),
    "unions that are strings": Call(
        "unions", {"maybe": "nul", "either": "ten", "level": "low", "all": "5"}
    ),
    "unions that are numbers": Call("unions", {"either": 10, "only": 0.5, "level": 2}),
    "schemas with references": Call(
        "links", {"place": {"zip": "01"}, "size": -2, "name": None, "rows": [1, 2]}
    ),
}

# Apart from the others, as such a reference can spoil the grammar of all the tools beside it.
_PART = {"type": "object", "properties": {"id": {"$ref": "#/$defs/Id"}}, "$defs": {"Id": _INTEGER}}
TANGLED = [
    _tool("tangle", {"part": _PART, "size": _INTEGER, "same": {"$ref": "#/properties/size"}})
]
TANGLE = Call("tangle", {"part": {"id": 6}, "size": 1, "same": 2})

AWKWARD_STRINGS = {
    "quotes and backslashes": 'say "hi", it\'s C:\\new\\1',
    "brackets": "f(a[0], {b: 1}) }] ,",
    "markup": "a < b && <i>c</i> &amp; d",
    "lines": "one\n\ttwo\n\nthree",
    "spaces at both ends": "  wide ",
    "other scripts": "naïve 北京 🙂",
    "digits": "007",
    "the word null": "null",
    "JSON": '{"a": [1, true]}',
    "nothing": "",
}

# A conversation in which a tool was called already. Some models number their calls through it.
_EARLIER = {"id": "a", "type": "function", "function": {"name": "get_time", "arguments": "{}"}}
HISTORY = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "", "tool_calls": [_EARLIER]},
    {"role": "tool", "tool_call_id": "a", "content": "noon"},
]
ODDLY_NAMED = [_tool("files.read-all_2", {"the-path": _STRING, "name": _STRING})]
ODD_CALL = Call("files.read-all_2", {"the-path": "/a", "name": "b"})
