"""The draws of `traffic` for constraints, tools and thinking, and the rules of their replies."""

import json
import math
import random
from dataclasses import replace

import jsonschema
import pytest

from graphgate.engine.settings import Settings
from graphgate.steps.probes import chat_support
from graphgate.steps.probes.asking import grammar_masks
from graphgate.steps.probes.chat_support import ChatSupport
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import mixed, shapes, toolbox
from graphgate.steps.probes.traffic.draws import formats, tool_calls

ALL = ChatSupport(
    takes_a_system_message=True,
    takes_tools=True,
    takes_a_start=True,
    takes_grammars=True,
    takes_ebnf=True,
)
SIZES = Sizes(plain=20, image=0, chunk=0, window=128, ranks=1, context=4096, requests=100)
SCHEMA = shapes.object_of(
    wet={"type": "boolean"},
    cm={
        "type": "array",
        "items": {"anyOf": [{"$ref": "#/$defs/size"}, {"type": "null"}]},
        "minItems": 2,
        "maxItems": 3,
    },
) | {"$defs": {"size": {"type": "integer", "enum": [7, 12]}}}
OF_SCHEMA = {"response_format": {"type": "json_schema", "json_schema": {"schema": SCHEMA}}}
ANY_OBJECT = {"response_format": {"type": "json_object"}}
TOOLS = toolbox.tools(random.Random(0), are_strict=True)
REQUIRED = {"tools": TOOLS, "tool_choice": "required"}
NAMED = {"tools": TOOLS, "tool_choice": {"function": {"name": "paint"}}}
WASH = ("wash", '{"hot": true}')


def breach(draw, fields, text="", finish="stop", **more):
    reply = ProbeReply(
        probe="traffic", scene="s", index=0, case="", fields=fields, text=text, finish_reason=finish
    )
    finding = draw.DRAW.rule(reply.model_copy(update=more), Limits())
    return finding.kind if finding else None


def sent_fields(chat, **sizes):
    fields = set()
    for batch in mixed.batches(replace(SIZES, chat=chat, **sizes)):
        for ask in batch:
            fields |= ask.fields.keys()
            fields |= {message["role"] for message in ask.earlier_messages}
    return fields


@pytest.mark.parametrize(
    "text",
    [
        '{"wet":true,"cm":[7,null]}',
        '{ "cm" : [12, 7,\n7], "wet": false }',
        '{"wet":true,"cm":[7]}',
        '{"wet":true,"cm":[7,7,7,7]}',
        '{"wet":true,"cm":[7,1]}',
        '{"wet":1,"cm":[7,7]}',
        '{"wet":true}',
        '{"wet":true,"cm":[7,7],"more":1}',
    ],
)
def test_a_finished_reply_is_judged_as_jsonschema_would(text):
    is_valid = jsonschema.Draft202012Validator(SCHEMA).is_valid(json.loads(text))
    assert breach(formats, OF_SCHEMA, text) == (None if is_valid else "unfit_reply")


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (OF_SCHEMA, '{"wet": true, "cm": [12, null]}'),
        (ANY_OBJECT, '{"a\\"b": [1, {}]}'),
        ({"regex": "(?:[ab][0-2]-){3}(?:yes|no)"}, "a0-b1-a2-yes"),
        ({"ebnf": next(iter(formats._GRAMMARS))}, "1+(x)*2="),
    ],
)
def test_any_start_of_a_fit_reply_may_be_cut_off_but_may_not_end(fields, text):
    assert breach(formats, fields, text) is None
    for length in range(len(text)):
        assert breach(formats, fields, text[:length], "length") is None
        assert breach(formats, fields, text[:length]) == "unfit_reply"


@pytest.mark.parametrize(
    ("fields", "text"),
    [(OF_SCHEMA, '{"wet": x'), (ANY_OBJECT, "Once"), ({"regex": "a{2}b"}, "ab")],
)
def test_a_reply_that_is_cut_off_fails_if_it_never_could_fit(fields, text):
    assert breach(formats, fields, text, "length") == "unfit_reply"


def test_a_reply_that_ends_in_its_thoughts_was_not_constrained_yet():
    assert breach(formats, OF_SCHEMA, reasoning="Well") is None


def test_a_call_must_be_of_the_named_tool():
    assert breach(tool_calls, REQUIRED, tool_calls=[WASH]) is None
    assert breach(tool_calls, NAMED, tool_calls=[WASH]) == "other_tool_called"


def test_no_tool_may_be_called_when_none_is_chosen():
    fields = {"tools": TOOLS, "tool_choice": "none"}
    assert breach(tool_calls, fields, tool_calls=[WASH]) == "other_tool_called"


def test_the_arguments_of_a_call_must_fit():
    assert breach(tool_calls, REQUIRED, tool_calls=[("wash", '{"hot": 1}')]) == "unfit_arguments"


@pytest.mark.parametrize(
    ("arguments", "kind"),
    [("{}", None), ('{"hot": true}', None), ('{"cold": true}', "unfit_arguments")],
)
def test_the_arguments_in_a_reply_that_is_cut_off_must_be_a_start(arguments, kind):
    assert breach(tool_calls, REQUIRED, finish="length", tool_calls=[("wash", arguments)]) == kind


def test_only_a_required_call_may_not_be_missing():
    assert breach(tool_calls, REQUIRED, "No.") == "no_tool_called"
    assert breach(tool_calls, {"tools": TOOLS}, "No.") is None


def test_a_server_with_no_parser_leaves_the_call_as_json():
    text = '[{"name": "wash", "parameters": {"hot": true}}]'
    assert breach(tool_calls, REQUIRED, text) is None
    assert breach(tool_calls, NAMED, text) == "no_tool_called"


@pytest.mark.parametrize("seed", range(3))
def test_every_seed_asks_for_everything(seed):
    wanted = {"regex", "ebnf", "response_format", "tools", "tool_choice", "reasoning_effort"}
    wanted |= {"continue_final_message", "system", "tool"}
    assert sent_fields(ALL, seed=seed, efforts=("default", "low")) >= wanted


@pytest.mark.parametrize(
    ("flags", "lacking"),
    [
        ({"grammar-backend": "none"}, {"ebnf", "response_format", "parallel_tool_calls"}),
        ({"grammar-backend": "outlines"}, {"ebnf"}),
        ({"chat-template": "chatml"}, {"tools", "tool", "system"}),
    ],
)
def test_what_the_flags_rule_out_is_not_sent(flags, lacking):
    assert sent_fields(ALL.under(Settings(flags))).isdisjoint(lacking)


def test_another_parser_of_calls_may_change_only_replies_with_tools():
    ours = Settings({"tool-call-parser": "qwen"})
    assert not chat_support.answer_alike(REQUIRED, ours, Settings({}))
    assert chat_support.answer_alike(OF_SCHEMA, ours, Settings({}))


def test_the_oracle_is_told_only_of_tokens_that_the_mask_left():
    steps = [("a", {"a": -0.1, "b": -2.4, "c": -3.4e38})]
    assert grammar_masks.listed_tokens(steps) == [["a", "b"]]


def test_the_oracle_keeps_its_own_odds_among_those_tokens():
    of_server = [("a", {"a": math.log(0.25), "b": math.log(0.25)})]
    of_oracle = [("a", {"a": math.log(0.8), "b": math.log(0.2)})]
    ((_token, top),) = grammar_masks.rescaled(of_oracle, of_server)
    assert top == pytest.approx({"a": math.log(0.4), "b": math.log(0.1)}, abs=1e-4)


@pytest.mark.parametrize(("is_plain_twin", "offered"), [(True, 2), (False, 1)])
def test_only_a_plain_twin_could_call_another_tool_than_the_named_one(is_plain_twin, offered):
    sizes = replace(SIZES, chat=replace(ALL, is_plain_twin=is_plain_twin))
    counts = []
    for batch in mixed.batches(sizes):
        for ask in batch:
            if isinstance(ask.fields.get("tool_choice"), dict):
                counts.append(len(ask.fields["tools"]))
    assert counts == [offered]
