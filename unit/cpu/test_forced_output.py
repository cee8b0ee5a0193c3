"""What a server with forced output says of a request's grammar."""

import json
from types import SimpleNamespace

import pytest

from graphgate.engine.forcing import Output

pytestmark = pytest.mark.engine


def generations(triggers, *texts):
    from graphgate_cpu.forcing import constraints

    structures = [{"begin": f"{each}f", "schema": {"type": "integer"}, "end": ";"} for each in "<["]
    tag = json.dumps({"structures": structures, "triggers": triggers, "at_least_one": True})
    request = SimpleNamespace(sampling_params={"structural_tag": tag}, require_reasoning=False)
    return list(constraints.generations(request, [Output(text=text) for text in texts]))


def test_a_grammar_allows_only_a_sound_and_finished_call():
    judged = generations(["<", "["], "<f1;", "<fx;", "<f1")
    assert [generation.is_allowed for generation in judged] == [True, False, False]


def test_the_order_of_a_set_does_not_make_another_grammar():
    assert generations(["<", "["], "") == generations(["[", "<"], "")
