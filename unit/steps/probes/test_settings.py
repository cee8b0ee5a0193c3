"""Generation settings: a server that ignores or bends one surely fails, and a sound one passes."""

import asyncio
import json
import runpy
from dataclasses import replace

import pytest

from graphgate import verdict as judging
from graphgate.common.drawing import Picture
from graphgate.engine import replies, stream
from graphgate.steps.probes import copies, measures
from graphgate.steps.probes.asking import recording
from graphgate.steps.probes.asking.support import Support
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.explain import shrink
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import generate, mixed, rules
from made_runs import TWIN, judged, make, refused, traffic
from support import ROOT

SERVER = runpy.run_path(str(ROOT / "unit/scripted/sglang/generating.py"))
SIZES = Sizes(plain=20, image=0, chunk=0, window=128, ranks=1, context=4096, requests=100)
SIZES = replace(SIZES, chat=replace(SIZES.chat, takes_grammars=True))
OF_A_TWIN = replace(SIZES, drift_only=True, end_token=SERVER["END_ID"])
TWIN_LIMITS = Limits(tolerance=0.001, is_twin=True)


def sound(body):
    return body


def answered(sizes, misread=sound):
    """The replies to all steered requests, from a server that reads each body in this way."""
    records = []
    for batch in mixed.batches(sizes):
        scene = copies.with_copies(batch, "traffic")
        for index, ask in enumerate(scene.asks):
            body = {"max_tokens": ask.max_tokens, "temperature": 0} | ask.fields
            if not SERVER["is_steered"](body) or "custom_logit_processor" in body:
                continue
            choices = SERVER["choices"](misread(body))
            tokens = sum(len(choice["logprobs"]["content"]) for choice in choices)
            usage = {"prompt_tokens": 9, "completion_tokens": tokens}
            reply = replies.parse(200, json.dumps({"choices": choices, "usage": usage}).encode())
            record = recording.new_record(scene, index, 0)
            record.is_seeded = "seed" in body
            records.append(recording.with_reply(record, reply, body, model_thinks=False))
    return records


def breaches(sizes, limits, misread=sound):
    return {breach.kind for breach in rules.breaches(answered(sizes, misread), limits)}


def ignoring(field):
    return lambda body: {name: value for name, value in body.items() if name != field}


def changing(field, change):
    return lambda body: body | {field: change(body[field])} if field in body else body


IGNORED = [
    ("top_k", "beyond_limit"),
    ("frequency_penalty", "penalty_ignored"),
    ("presence_penalty", "penalty_ignored"),
    ("repetition_penalty", "penalty_ignored"),
    ("logit_bias", "bias_ignored"),
    ("stop", "missed_stop"),
    ("stop_regex", "missed_stop"),
    ("no_stop_trim", "missed_stop"),
    ("stop_token_ids", "missed_stop_token"),
    ("min_tokens", "wrong_length"),
    ("ignore_eos", "eos_not_ignored"),
    ("n", "wrong_count_of_choices"),
    ("top_p", "beyond_limit"),
    ("min_p", "beyond_limit"),
]


@pytest.mark.parametrize("seed", range(3))
def test_a_sound_server_breaks_no_rule(seed):
    assert breaches(replace(OF_A_TWIN, seed=seed), TWIN_LIMITS) == set()
    assert breaches(replace(SIZES, seed=seed), Limits()) == set()


@pytest.mark.parametrize(("field", "kind"), IGNORED)
def test_a_server_that_ignores_a_setting_fails(field, kind):
    assert kind in breaches(OF_A_TWIN, TWIN_LIMITS, ignoring(field))
    assert kind in breaches(SIZES, Limits(), ignoring(field))


@pytest.mark.parametrize("field", ["top_k", "top_p", "min_p"])
def test_a_limit_that_is_obeyed_only_with_a_seed_fails(field):
    def misread(body):
        return body if "seed" in body else ignoring(field)(body)

    assert "beyond_limit" in breaches(SIZES, Limits(), misread)


@pytest.mark.parametrize(
    ("field", "change", "kind"),
    [
        ("top_k", lambda top_k: top_k + 1 if top_k > 0 else top_k, "beyond_limit"),
        ("top_k", lambda top_k: top_k - 1, "limit_too_narrow"),
        ("temperature", lambda temperature: 0, "limit_too_narrow"),
        ("frequency_penalty", lambda penalty: 2 * penalty, "wrong_penalty"),
        ("frequency_penalty", abs, "wrong_penalty"),
        ("presence_penalty", lambda penalty: -penalty, "wrong_penalty"),
        ("repetition_penalty", lambda penalty: 1 / penalty, "wrong_penalty"),
        ("min_tokens", lambda fewest: fewest + 1, "wrong_length"),
    ],
)
def test_a_twin_that_bends_a_setting_fails(field, change, kind):
    assert kind in breaches(OF_A_TWIN, TWIN_LIMITS, changing(field, change))


def kinds_beside_the_baseline(tmp_path, misread):
    variants = {"base": answered(OF_A_TWIN), "v": answered(OF_A_TWIN, misread)}
    probe = judged(tmp_path, variants, **TWIN).variants["v"].probes["traffic"]
    return {found.kind for found in probe.findings if found.verdict == "fail"}


@pytest.mark.parametrize(
    ("misread", "kinds"),
    [
        (sound, set()),
        (changing("seed", lambda seed: seed % 2**32), {"other_samples"}),
        (changing("temperature", lambda temperature: 1.1 * temperature), {"traffic_drift"}),
        (changing("repetition_penalty", lambda p: 1.5 if p == 2 else p), {"other_penalty"}),
    ],
)
def test_two_servers_of_a_twin_must_agree_exactly(tmp_path, misread, kinds):
    assert kinds_beside_the_baseline(tmp_path, misread) == kinds


@pytest.mark.parametrize(("is_seeded", "verdict"), [(True, "fail"), (False, "pass")])
def test_a_batch_must_not_change_what_a_seed_draws(tmp_path, is_seeded, verdict):
    others = answered(OF_A_TWIN, changing("seed", lambda seed: seed + 1))
    records = []
    for alone, in_a_batch in zip(answered(OF_A_TWIN), others, strict=True):
        record = alone if alone.echo is None else in_a_batch
        records.append(record.model_copy(update={"is_seeded": is_seeded and record.is_seeded}))
    result = judged(tmp_path, {"base": records}, **TWIN)
    assert result.variants["base"].probes["traffic"].verdict == verdict


def test_a_sampled_token_says_nothing_of_those_that_are_not_listed():
    likeliest = {"a": -1.0, "b": -1.5}
    ours = [("z", {"z": -6.0} | likeliest)]
    theirs = [("z", {"z": -6.0} | likeliest | {"c": -2.0})]
    assert measures.drift(ours, theirs) == 0


def asking(**fields):
    return Ask(("Hi",), (), "", max_tokens=8).with_fields(**fields)


@pytest.mark.parametrize(
    ("support", "ask", "lacking"),
    [
        (Support(speculation="DSPARK"), asking(min_tokens=2, presence_penalty=1), None),
        (Support(speculation="NGRAM"), asking(min_p=0.5), "min_p"),
        (Support(is_split=True), asking(n=2), "n"),
        (Support(fields=("seed",)), asking(seed=1, top_k=2), "top_k"),
        (Support(is_old=True), asking(presence_penalty=1), "presence_penalty"),
        (Support(is_old=True), asking(min_p=0.5, min_tokens=2), None),
        (Support(is_old=True, is_deterministic=True), asking(min_p=0.5), "min_p"),
        (Support(is_old=True, is_deterministic=True), asking(min_p=0.0), None),
        (Support(is_old=True, speculation="EAGLE"), asking(min_tokens=2), "min_tokens"),
        (Support(is_old=True, speculation="EAGLE"), asking(min_tokens=8), None),
        (Support(is_old=True, speculation="DSPARK"), asking(min_tokens=8), "min_tokens"),
    ],
)
def test_a_server_is_not_sent_what_it_is_known_not_to_obey(support, ask, lacking):
    assert support.lacking_field(ask) == lacking


@pytest.mark.parametrize("is_old", [True, False])
def test_transformers_is_asked_about_tools_only_where_sglang_adds_no_key_to_them(is_old):
    assert Support(is_old=is_old).renders_as_transformers(asking(tools=[])) != is_old


def test_an_old_release_is_held_to_the_penalties_whose_rule_allows_for_a_late_count():
    ask = replace(asking(presence_penalty=1), tested=("presence_penalty",))
    assert Support(is_old=True, speculation="NGRAM").lacking_field(ask) is None


def test_the_result_names_the_settings_that_were_not_sent(tmp_path):
    records = traffic()
    records[0] = records[0].model_copy(update={"lacking_field": "min_p"})
    probe = judged(tmp_path, {"base": records}).variants["base"].probes["traffic"]
    (note,) = (found for found in probe.findings if found.kind == "settings_unsent")
    assert note.facts["names"] == ["min_p"]


def test_shrinking_keeps_only_the_setting_that_matters():
    class Trials:
        async def fail(self, asks):
            return "min_p" in asks[0].fields

    ask = asking(seed=1, min_p=0.5, stop=["x"]).with_earlier_messages({"role": "system"})
    (least,) = asyncio.run(shrink._simplest([replace(ask, adapter="wide")], Trials()))
    assert copies.describe(least) == "a request of text (min_p 0.5)"


def test_one_image_is_patched_in_every_row_column_and_corner():
    sizes = replace(SIZES, image=64)
    (scene,) = (s for s in generate.scenes(sizes) if sum(a.like == 0 for a in s.asks) > 6)
    cells = set()
    for ask in scene.asks:
        cells |= {part.patch for part in ask.parts if isinstance(part, Picture)}
    cells.remove(None)
    assert {cell // 8 for cell in cells} == set(range(8))
    assert {cell % 8 for cell in cells} == set(range(8))
    assert cells >= {0, 7, 56, 63}


def test_a_stream_is_folded_by_choice_and_by_tool_call():
    def event(index, **delta):
        return {"choices": [{"index": index, "delta": delta, "finish_reason": "stop"}]}

    def call(index, **function):
        return [{"index": index, "function": function}]

    events = [
        event(1, content="b"),
        event(0, tool_calls=call(0, name="f", arguments="{")),
        event(0, tool_calls=call(1, name="g", arguments="{}")),
        event(0, tool_calls=call(0, name=None, arguments="}")),
        event(1, content="c"),
    ]
    reply = replies.parse(200, json.dumps(stream.folded(events)).encode())
    assert reply.tool_calls == [("f", "{}"), ("g", "{}")]
    assert [choice.text for choice in reply.further_choices] == ["bc"]


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({"tool_calls": [("f", "{}")]}, "other_tool_calls"),
        ({"further_choices": [replies.Choice(text="", finish_reason="stop")]}, "other_choices"),
    ],
)
def test_tool_calls_and_choices_are_compared_with_the_copy(tmp_path, fields, kind):
    asked = {"fields": {"user": "me"}}
    records = traffic(copies=asked, **asked, **fields)
    probe = judged(tmp_path, {"base": records}).variants["base"].probes["traffic"]
    assert kind in {found.kind for found in probe.findings if found.verdict == "fail"}


def beside_main(tmp_path, ours, theirs):
    """Judge a change to a twin, with no suite named, and return its check of `traffic`."""
    folder = make(tmp_path, {"base": ours}, other_build={"base": theirs}, **TWIN)
    manifest = folder.manifest().model_copy(update={"only_the_change": True})
    return judging.judge(folder, manifest).variants["base"].probes["traffic"]


def test_a_fault_of_main_does_not_excuse_a_worse_one(tmp_path):
    ours = answered(OF_A_TWIN, ignoring("top_k"))
    theirs = answered(OF_A_TWIN, changing("top_k", lambda top_k: top_k + (top_k > 0)))
    for reply in ours + theirs:
        reply.is_seeded = False  # as under speculation
    assert beside_main(tmp_path, ours, theirs).verdict == "fail"


def test_the_very_fault_of_main_only_warns(tmp_path):
    faulty = answered(OF_A_TWIN, ignoring("ignore_eos"))
    assert beside_main(tmp_path, faulty, faulty).verdict == "warn"


@pytest.mark.parametrize("field", ["ignore_eos", "frequency_penalty", "top_k", "logit_bias"])
def test_a_change_that_mends_a_setting_does_not_fail(tmp_path, field):
    check = beside_main(tmp_path, answered(OF_A_TWIN), answered(OF_A_TWIN, ignoring(field)))
    assert check.verdict in ("pass", "warn")


def test_mending_one_setting_excuses_no_fault_in_another(tmp_path):
    ours = answered(OF_A_TWIN, changing("temperature", lambda temperature: 1.1 * temperature))
    theirs = answered(OF_A_TWIN, ignoring("ignore_eos"))
    assert beside_main(tmp_path, ours, theirs).verdict == "fail"


def test_refusing_a_setting_does_not_mend_it(tmp_path):
    ours = answered(OF_A_TWIN)
    for index, reply in enumerate(ours):
        if "ignore_eos" in reply.fields:
            ours[index] = reply.model_copy(update=refused())
    theirs = answered(OF_A_TWIN, ignoring("ignore_eos"))
    assert beside_main(tmp_path, ours, theirs).verdict == "fail"


def test_a_baseline_that_lacks_the_mixed_batches_is_told_of(tmp_path):
    variants = {"base": traffic(), "v": traffic() + answered(OF_A_TWIN)}
    check = judged(tmp_path, variants, **TWIN).variants["v"].probes["traffic"]
    assert "settings_not_compared" in [found.kind for found in check.findings]


@pytest.mark.parametrize(
    ("field", "worse", "kind"),
    [
        ("min_tokens", {"completion_tokens": 0, "text": "", "steps": []}, "wrong_length"),
        ("stop", {"text": "garbage"}, "missed_stop"),
    ],
)
def test_a_worse_reply_of_real_weights_does_not_escape_its_rule(field, worse, kind):
    asked = [reply for reply in answered(SIZES) if field in reply.fields]
    spoilt = [reply.model_copy(update=worse) for reply in asked]
    assert kind in {breach.kind for breach in rules.breaches(spoilt, Limits())}
