"""The `adapters` probe: what it asks, and what it makes of the replies with no other side."""

from dataclasses import replace

import pytest

from graphgate.engine.replies import NO_LOGPROB
from graphgate.steps.probes.asking.recording import new_record
from graphgate.steps.probes.sizes import Sizes
from graphgate.suite.schema import KnownGap
from made_runs import as_oracle, judged, refused, scenes_of

SIZES = Sizes(85, 64, 400, 128, 1, 32_768, adapters=("a", "b"))
TWIN = "tiny-random-llama"
APART = {None: 0, "a": 0.25, "b": 0.5}  # in nats, and so all within a real model's tolerance


def replies(moved=lambda ask: APART[ask.adapter]):
    """Answer every request, with a rival token that lies so many nats below its usual place."""
    records = []
    for scene in scenes_of("adapters", SIZES):
        for index, ask in enumerate(scene.asks):
            record = new_record(scene, index, 0)
            record.text = "x"
            record.steps = [("x", {"x": -0.2, "y": -2 - moved(ask)})]
            record.prompt_tokens = ask.length or 20
            record.cached_tokens = ask.cached
            records.append(record)
    return records


def outcome(tmp_path, records, variant="base", **options):
    check = judged(tmp_path, {variant: records}, **options).variants[variant].probes["adapters"]
    return check.verdict, [finding.kind for finding in check.findings]


def test_a_server_without_adapters_is_not_asked():
    assert scenes_of("adapters", replace(SIZES, adapters=())) == []


def test_one_batch_has_every_model_and_prompts_past_a_chunks_edge():
    batch = [ask for ask in scenes_of("adapters", SIZES)[0].asks if ask.wave is not None]
    assert {ask.adapter for ask in batch} == {None, "a", "b"}
    assert max(ask.length or 0 for ask in batch) > SIZES.chunk
    assert len({ask.max_tokens for ask in batch}) > 1


def test_a_server_with_many_adapters_generates_few_tokens():
    sizes = replace(SIZES, adapters=tuple(f"adapter-{number}" for number in range(500)))
    scenes = scenes_of("adapters", sizes)
    assert sum(ask.max_tokens for scene in scenes for ask in scene.asks) < 1500


def test_adapters_that_each_do_their_own_pass(tmp_path):
    assert outcome(tmp_path, replies())[0] == "pass"


def test_noise_that_leads_to_no_other_adapter_passes(tmp_path):
    def noisy(ask):
        return APART[ask.adapter] + 0.11 * (ask.wave is not None)

    assert outcome(tmp_path, replies(noisy))[0] == "pass"


def test_an_adapter_that_changes_nothing_fails(tmp_path):
    verdict, kinds = outcome(tmp_path, replies(lambda ask: 0.5 * (ask.adapter == "a")))
    assert verdict == "fail"
    assert "adapters_alike" in kinds


@pytest.mark.parametrize(("model", "expected"), [(TWIN, "fail"), ("m", "warn")])
def test_only_a_twins_adapters_must_differ_from_each_other(tmp_path, model, expected):
    records = replies(lambda ask: 0.5 * bool(ask.adapter))
    assert outcome(tmp_path, records, model=model)[0] == expected


def test_the_wrong_adapter_fails_though_its_drift_is_within_the_tolerance(tmp_path):
    def first_for_all(ask):
        return APART[ask.adapter if ask.wave is None else "a"]

    verdict, kinds = outcome(tmp_path, replies(first_for_all))
    assert verdict == "fail"
    assert "wrong_adapter" in kinds


def test_a_refused_adapter_is_no_pass(tmp_path):
    records = []
    for record in replies():
        records.append(record.model_copy(update=refused()) if record.adapter == "b" else record)
    assert outcome(tmp_path, records)[0] == "error"


@pytest.mark.parametrize(("wrong", "expected"), [("b", "warn"), ("a", "fail"), (None, "fail")])
def test_a_gap_of_one_adapter_excuses_no_other(tmp_path, wrong, expected):
    gap = KnownGap(reason="Scaled", releases=["1.0.1"], prompts="all", adapter="b", nats=3)
    records = replies(lambda ask: APART[ask.adapter] + (ask.adapter == wrong))
    options = {"oracle": as_oracle(replies()), "gaps": [gap], "version": "1.0.1"}
    verdict, _ = outcome(tmp_path, records, "v", model=TWIN, drift_tolerance=0.001, **options)
    assert verdict == expected


def test_an_adapter_whose_log_probabilities_are_no_numbers_gives_no_verdict(tmp_path):
    records = replies()
    for record in records:
        if record.adapter == "b":
            record.steps = [("x", {"x": NO_LOGPROB})]
    assert outcome(tmp_path, records)[0] == "error"


def test_an_adapters_gap_does_not_excuse_drift_from_its_own_replies(tmp_path):
    gap = KnownGap(reason="Scaled", releases=["1.0.1"], prompts="all", adapter="b", nats=8)
    records = replies(lambda ask: APART[ask.adapter] + 5 * (ask.adapter == "b" and ask.wave == 0))
    options = {"oracle": as_oracle(replies()), "gaps": [gap], "version": "1.0.1", "model": TWIN}
    assert outcome(tmp_path, records, "v", drift_tolerance=0.001, **options)[0] == "fail"


def test_noise_after_a_near_tie_is_no_other_adapters_reply(tmp_path):
    records = replies()
    for record in records:
        first = ("p", {"p": -0.68, "q": -0.70})
        noise = 0
        if record.adapter == "a":
            first = ("q", {"q": -0.68, "p": -0.70})
            noise = 0.16 * record.shares_cache
        record.steps = [
            first,
            *[("x", {"x": -0.2, "y": -2 - 4 * APART[record.adapter] - noise})] * 5,
        ]
    assert "wrong_adapter" not in outcome(tmp_path, records)[1]
