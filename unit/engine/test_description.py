"""Reading a server's OpenAPI description, and naming the fields that a run never sent."""

import pytest

from graphgate import verdict
from graphgate.engine.description import CHAT, Description
from graphgate.reports import wording
from graphgate.store import request_fields
from graphgate.store.variant_folder import VariantFolder
from made_runs import make, probe

FIELDS = {
    "echo": {"type": "boolean", "default": False},
    "mode": {"anyOf": [{"enum": ["a", "b"]}, {"type": "null"}], "default": "a"},
    "n": {"type": "integer", "minimum": 1.0, "maximum": 128.0, "default": 1},
    "port": {"type": "integer", "minimum": 0.0},
    "lora_path": {"type": "string"},
}


def posting(schema):
    return {"post": {"requestBody": {"content": {"application/json": {"schema": schema}}}}}


OPENAPI = {
    "paths": {
        CHAT: posting({"$ref": "#/components/schemas/Chat"}),
        "/inline": posting({"properties": {"input": {}}}),
        "/dangling": posting({"$ref": "#/components/schemas/Gone"}),
        "/health": {"get": {}},
    },
    "components": {"schemas": {"Chat": {"properties": FIELDS}}},
}


def test_each_path_that_takes_json_has_its_fields():
    assert Description.of_openapi(OPENAPI).fields == {CHAT: [*FIELDS], "/inline": ["input"]}


def test_only_a_field_with_few_values_or_two_bounds_is_given_any():
    assert Description.of_openapi(OPENAPI).settings == {"echo": [True], "mode": ["b"], "n": [2]}


@pytest.mark.parametrize("odd", [{}, {"paths": []}, {"paths": {CHAT: 3}}])
def test_an_odd_document_describes_nothing(odd):
    assert Description.of_openapi(odd) == Description()


def test_a_field_counts_as_sent_if_any_variant_got_it_even_before_a_resume(tmp_path):
    folder = make(tmp_path, {"base": probe("text"), "v": probe("text")})
    base, other = VariantFolder.all_in(folder).values()
    request_fields.note(base, ["min_p", "n", "seed", "user"], ["seed"])
    request_fields.note(base, [], ["n"])
    request_fields.note(other, [], ["min_p"])
    result = verdict.judge(folder)
    assert result.fields_never_sent == ["user"]
    assert result.verdict == "pass"
    assert wording.notes(result)[-1].endswith("no chat request had them: user.")
