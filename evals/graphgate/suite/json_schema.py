"""The JSON Schemas with which an editor completes and checks a suite or a preset."""

import json
from typing import Any

from graphgate.suite.schema import PresetSpec, Section, SuiteSpec

_MODELS: dict[str, type[Section]] = {"suite": SuiteSpec, "preset": PresetSpec}


def text(kind: str) -> str:
    schema = _MODELS[kind].model_json_schema()
    extends = f"Another {kind}, whose settings this one starts from."
    schema["properties"]["extends"] = {"type": "string", "description": extends}
    if schema.pop("required", None):
        schema["anyOf"] = [{"required": ["model"]}, {"required": ["extends"]}]
    for section in (schema, *schema.get("$defs", {}).values()):
        if "properties" in section:
            _as_people_write(section)
    top = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"graphgate {kind}"}
    return json.dumps(top | schema | top, indent=1) + "\n"


def _as_people_write(section: dict[str, Any]) -> None:
    """Any section or key may be left empty, and a key may have hyphens."""
    section["type"], section["patternProperties"] = ["object", "null"], {}
    for key, kind in section["properties"].items():
        either = {"anyOf": [kind, {"type": "null"}]}
        if "description" in kind:
            either["description"] = kind.pop("description")
        section["properties"][key] = either
        if "_" in key:
            section["patternProperties"][f"^{key.replace('_', '[-_]')}$"] = either
