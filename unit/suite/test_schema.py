"""The JSON Schemas come from the fields of suite/schema.py alone."""

import enum
import json

import jsonschema
import pytest

from graphgate.suite import json_schema, schema


class Pace(enum.Enum):
    SLOW = "slow"


class Traffic(schema.Section):
    requests: int = 200


def schema_of(monkeypatch, spec):
    monkeypatch.setitem(json_schema._MODELS, "suite", spec)
    return json.loads(json_schema.text("suite"))


@pytest.mark.parametrize("kind", ["suite", "preset"])
def test_every_shipped_key_has_a_description(kind):
    top = json.loads(json_schema.text(kind))
    for section in (top, *top.get("$defs", {}).values()):
        for key, field in section["properties"].items():
            assert field.get("description"), f"{section['title']}: {key} needs a docstring"


def test_a_new_key_needs_no_description(monkeypatch):
    class Wider(schema.SuiteSpec):
        described: int = 0
        """What it means."""
        bare: Traffic = Traffic()
        pace: Pace = Pace.SLOW

    keys = schema_of(monkeypatch, Wider)["properties"]
    assert keys["described"]["description"] == "What it means."
    assert "description" not in keys["bare"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({}, None),
        ({"traffic": False}, None),
        ({"traffic": True}, Traffic()),
        ({"traffic": None}, Traffic()),
        ({"traffic": {"requests": 7}}, Traffic(requests=7)),
    ],
)
def test_a_new_switchable_section_takes_the_short_forms(monkeypatch, written, expected):
    class Wider(schema.SuiteSpec):
        traffic: schema.Switchable[Traffic] = None

    suite = {"model": "m"} | written
    assert Wider.model_validate(suite).traffic == expected
    jsonschema.validate(suite, schema_of(monkeypatch, Wider))
