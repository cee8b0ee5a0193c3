"""The JSON Schemas with which an editor completes and checks a suite or a preset."""

import json
from pathlib import Path
from typing import Any

import yaml

from graphgate.suite.schema import PresetSpec, Section, SuiteSpec

_MODELS: dict[str, type[Section]] = {"suite": SuiteSpec, "preset": PresetSpec}


def text(kind: str) -> str:
    schema = _MODELS[kind].model_json_schema()
    schema["properties"]["extends"] = {"type": "string"}
    if schema.pop("required", None):
        schema["anyOf"] = [{"required": ["model"]}, {"required": ["extends"]}]
        for check in ("largest_image", "long_prompts"):
            schema["properties"][check]["anyOf"].append({"type": "boolean"})
    meanings = yaml.safe_load(Path(__file__).with_name("meanings.yaml").read_bytes())
    for section in (schema, *schema.get("$defs", {}).values()):
        _as_people_write(section, meanings)
    top = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": f"graphgate {kind}"}
    return json.dumps(top | schema | top, indent=1) + "\n"


def _as_people_write(section: dict[str, Any], meanings: dict[str, str]) -> None:
    """Any section or key may be left empty, and a key may have hyphens."""
    section["type"], section["patternProperties"] = ["object", "null"], {}
    for key, kind in section["properties"].items():
        either = {"description": meanings[key], "anyOf": [kind, {"type": "null"}]}
        section["properties"][key] = either
        if "_" in key:
            section["patternProperties"][f"^{key.replace('_', '[-_]')}$"] = either
