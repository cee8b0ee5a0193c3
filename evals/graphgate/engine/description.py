"""What a server's OpenAPI description says that its requests can hold."""

from typing import Any, Self

from pydantic import BaseModel

CHAT = "/v1/chat/completions"
_ODD = (LookupError, TypeError, AttributeError)  # what a description of another shape raises

Schema = dict[str, Any]
Setting = bool | int | float | str


class Description(BaseModel):
    """A server's interface. It is empty if the server does not describe itself."""

    fields: dict[str, list[str]] = {}  # of the JSON body, for each path that takes a POST
    # For each field of a chat request that has few values or two bounds: some, but not its default.
    settings: dict[str, list[Setting]] = {}

    @classmethod
    def of_openapi(cls, openapi: dict[str, Any]) -> Self:
        """Read an OpenAPI document, and pass over the paths that are described in an odd way."""
        described = cls()
        paths = openapi.get("paths")
        if not isinstance(paths, dict):
            return described
        for path, methods in paths.items():
            try:
                properties = _properties(methods["post"], openapi)
                if path == CHAT:
                    described.settings = _settings(properties)
                described.fields[path] = list(properties)
            except _ODD:
                continue
        return described

    @property
    def chat_fields(self) -> list[str]:
        return self.fields.get(CHAT, [])

    def of_chat_alone(self) -> "Description":
        """Return it without the other paths, which a router may not pass on."""
        return Description(fields={CHAT: self.chat_fields}, settings=self.settings)


def _properties(operation: Schema, openapi: dict[str, Any]) -> dict[str, Schema]:
    """Return the schema of each field of an operation's JSON body."""
    schema = operation["requestBody"]["content"]["application/json"]["schema"]
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        schema = openapi["components"]["schemas"][name]
    return dict(schema.get("properties", {}))


def _settings(properties: dict[str, Schema]) -> dict[str, list[Setting]]:
    settings = {}
    for name, schema in properties.items():
        values = []
        for alternative in schema.get("anyOf", [schema]):
            values += _values(alternative)
        others = [value for value in values if value != schema.get("default")]
        if others:
            settings[name] = others
    return settings


def _values(schema: Schema) -> list[Setting]:
    """Return values that a schema allows. A free string or number has none, as it may name a thing.

    Of a range, that is one value. An integer stays small, as it may count replies.
    """
    kind = schema.get("type")
    if kind == "boolean":
        return [False, True]
    if "const" in schema:
        return [schema["const"]]
    if "enum" in schema:
        return [value for value in schema["enum"] if isinstance(value, Setting)]
    if "minimum" not in schema or "maximum" not in schema:
        return []
    if kind == "integer":
        return [int(min(schema["minimum"] + 1, schema["maximum"]))]
    return [(schema["minimum"] + schema["maximum"]) / 2]
