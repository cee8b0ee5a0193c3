"""The step `fields`: where a field goes, how a reply is read, and how replies are judged."""

import json
from types import SimpleNamespace

import pytest

from graphgate import verdict
from graphgate.engine.description import Description
from graphgate.reports import sentences
from graphgate.steps.fields import interfaces, reading, records
from graphgate.steps.fields.records import FieldReply
from graphgate.store import jsonfiles
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import Expect
from made_runs import answers, make

FIELD = "return_hidden_states"
PLAIN = {"text": "the card"}
WITH_STATES = PLAIN | {"hidden_states": [0.5, 20.0]}
NEIGHBOUR = "a neighbour"


def reply(kind, whole, status=200, carried=()):
    record = FieldReply(path="/generate", kind=kind, carried=list(carried))
    reading.fill_in(record, status, json.dumps(whole).encode())
    return record


def build(whole=WITH_STATES, status=200, carried=(FIELD,), again=None, neighbour=PLAIN):
    return [
        reply(records.PLAIN, PLAIN),
        reply(records.TEXT, whole, status, carried),
        reply(records.TEXT_AGAIN, again or whole, status, carried),
        reply(NEIGHBOUR, neighbour),
    ]


def store(run, replies):
    manifest = run.manifest()
    manifest.steps["base"].append("fields")
    manifest.settings.variants["base"].expect = Expect(fields={FIELD: True})
    run.save_manifest(manifest)
    variant = VariantFolder(run, manifest, "base")
    for record in replies:
        jsonfiles.append(records.file_of(variant), record)
    variant.state.done.append("fields")
    variant.save()


def judged(tmp_path, ours, theirs=None, model="tiny-random-llama"):
    other_build = theirs and {"base": answers(20)}
    run = make(
        tmp_path, {"base": answers(20)}, other_build=other_build, model=model, drift_tolerance=0.001
    )
    store(run, ours)
    if theirs:
        store(run.against, theirs)
    return sentences.describe(verdict.judge(run)).variants["base"].checks["fields"]


REFUSED = build({"message": "needs a flag"}, 400)
BROKEN = build({"message": "KeyError"}, 500)
WITHOUT_THE_FIELD = build(PLAIN, carried=())
OTHER_STATES = build(PLAIN | {"hidden_states": [0.51, 20.0]})
OUTCOMES = {
    "rounding": (
        build(PLAIN | {"hidden_states": [0.5005, 20.01]}),
        build(),
        "pass",
        "fields_agree",
    ),
    "times and new keys": (
        build(WITH_STATES | {"novel": 1}),
        build(WITH_STATES | {"e2e_latency": 0.3, "waited": 0.2}),
        "pass",
        "fields_agree",
    ),
    "other numbers": (OTHER_STATES, build(), "fail", "fields_changed"),
    "a lost part": (build(PLAIN), build(), "fail", "fields_changed"),
    "a leak to a neighbour": (build(neighbour=WITH_STATES), build(), "fail", "fields_changed"),
    "a new field": (build(), WITHOUT_THE_FIELD, "pass", "fields_agree"),
    "a new field that alters the text": (
        build({"text": "a card"}),
        WITHOUT_THE_FIELD,
        "fail",
        "fields_changed",
    ),
    "a new field that is refused": (REFUSED, WITHOUT_THE_FIELD, "error", "field_refused"),
    "a field of neither": (WITHOUT_THE_FIELD, WITHOUT_THE_FIELD, "error", "field_unknown"),
    "refused by both": (REFUSED, REFUSED, "error", "field_refused"),
    "refused by ours": (REFUSED, build(), "fail", "fields_now_refused"),
    "refused by theirs": (build(), REFUSED, "error", "fields_not_compared"),
    "broken on ours": (BROKEN, REFUSED, "fail", "fields_break_it"),
    "broken on both": (BROKEN, BROKEN, "error", "fields_break_it"),
    "chance": (OTHER_STATES, build(again={"text": "a card"}), "error", "fields_changed"),
    "only what varies is added": (
        build(PLAIN | {"cached_details": {"host": 1}}),
        build(PLAIN | {"cached_details": {"host": 2}}),
        "error",
        "fields_add_what_varies",
    ),
    "a time that comes now and then": (
        build(WITH_STATES | {"waited": 0.2}, again=WITH_STATES),
        build(),
        "pass",
        "fields_agree",
    ),
    "no other build": (build(), None, "warn", "fields_not_compared"),
    "broken with no other build": (BROKEN, None, "fail", "fields_break_it"),
}


@pytest.mark.parametrize("case", OUTCOMES)
def test_the_verdict_on_two_builds_replies(tmp_path, case):
    ours, theirs, wanted, kind = OUTCOMES[case]
    check = judged(tmp_path, ours, theirs)
    assert check.verdict == wanted
    assert check.first(wanted).kind == kind


def test_a_refusal_is_told_in_the_servers_words(tmp_path):
    assert "needs a flag" in judged(tmp_path, REFUSED, REFUSED).reason


def test_a_difference_on_real_weights_may_be_noise(tmp_path):
    assert judged(tmp_path, OTHER_STATES, build(), model="m").verdict == "error"


def streamed(*events):
    record = FieldReply(path="/v1/completions", kind="a stream", body={"stream": True})
    raw = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    reading.fill_in(record, 200, raw.encode())
    return record


def piece(text, *logprobs):
    return {"choices": [{"index": 0, "text": text, "logprobs": {"of_tokens": logprobs}}]}


def generated(text, token_ids, count):
    return {"text": text, "output_ids": token_ids, "meta_info": {"completion_tokens": count}}


def test_a_stream_reads_alike_however_it_is_cut():
    in_two = streamed(piece("the", -1.0), piece(" card", -2.0))
    assert in_two.values == streamed(piece("the card", -1.0, -2.0)).values


@pytest.mark.parametrize("last", [generated("the card", [1, 2], 2), generated(" card", [2], 2)])
def test_a_native_stream_may_give_all_so_far_or_only_what_is_new(last):
    assert streamed(generated("the", [1], 1), last).values["0.text"] == "the card"


def test_an_error_in_a_stream_is_its_status():
    assert streamed({"error": {"message": "no", "code": 400}}).is_refused


def test_each_field_goes_where_the_server_takes_it(tmp_path):
    source = tmp_path / "srt/sampling/sampling_params.py"
    source.parent.mkdir(parents=True)
    source.write_text("class SamplingParams:\n    no_stop_trim: bool = False\n")
    described = Description(fields={"/v1/completions": ["no_stop_trim"], "/generate": [FIELD]})
    fields = {"no_stop_trim": True, FIELD: True}
    completions, native = interfaces.of_server(described, SimpleNamespace(package=tmp_path), fields)
    assert completions.with_the_fields({}) == {"no_stop_trim": True}
    assert native.with_the_fields({"sampling_params": {}}) == {
        FIELD: True,
        "sampling_params": {"no_stop_trim": True},
    }
