"""The JSON Schemas with which an editor completes and checks a suite or a preset."""

import json
from typing import Any

from graphgate.suite.schema import PresetSpec, Section, SuiteSpec

_MODELS: dict[str, type[Section]] = {"suite": SuiteSpec, "preset": PresetSpec}


def text(kind: str) -> str:
    """Return the text of the JSON Schema for a "suite" or a "preset"."""
    schema = _MODELS[kind].model_json_schema()
    extends = f"Another {kind}, whose settings this one starts from."
    schema["properties"]["extends"] = {"type": "string", "description": extends}
    if schema.pop("required", None):
        schema["anyOf"] = [{"required": ["model"]}, {"required": ["extends"]}]
    for section in (schema, *schema.get("$defs", {}).values()):
        if "properties" in section:
            _as_people_write(section)
    top = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"graphgate {kind}"}
    # These two keys come first, and their values win over pydantic's.
    return json.dumps(top | schema | top, indent=1) + "\n"


def _as_people_write(section: dict[str, Any]) -> None:
    """Loosen a section's schema: it or any key may be left empty, and a key may have hyphens."""
    section["type"] = ["object", "null"]
    section["patternProperties"] = {}
    for key, key_schema in section["properties"].items():
        nullable = {"anyOf": [key_schema, {"type": "null"}]}
        if "description" in key_schema:
            nullable["description"] = key_schema.pop("description")
        section["properties"][key] = nullable
        if "_" in key:
            section["patternProperties"][f"^{key.replace('_', '[-_]')}$"] = nullable
