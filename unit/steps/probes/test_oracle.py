"""The oracle as a side, and SGLang's known gaps, on records alone."""

import pytest

from checkout import Checkout, suite
from graphgate import GraphgateError, InputError, load_suite, verdict
from graphgate.launch import twins
from graphgate.model import presets
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.steps.probes.asking import oracle
from graphgate.suite.schema import KnownGap
from made_runs import as_oracle, judged, make, probe

HEALTHY = probe("text") + probe("image")
TWIN = {"known_answers": False, "drift_tolerance": 0.001, "oracle": as_oracle(HEALTHY)}
GAPS = [KnownGap(reason="The mask is causal", releases=["0.5.23"], nats=1)]


def drifting(images=0.0, text=0.0):
    return probe("text", drift=text) + probe("image", drift=images, text_drift=text)


def kinds(result, name):
    return [found.kind for found in result.variants[name].findings if found.verdict != "note"]


def test_a_fault_that_all_variants_share_fails(tmp_path):
    variants = dict.fromkeys(["base", "v"], drifting(0.004))
    assert judged(tmp_path, variants, **TWIN | {"oracle": None}).verdict == "pass"
    result = judged(tmp_path, variants, **TWIN)
    assert result.reason.startswith("base answers image unlike transformers. Text is not affected.")
    assert "drift 0.004 nats" in result.reason
    assert "The limit is 0.001" in result.reason


def test_a_variant_needs_no_baseline_beside_it(tmp_path):
    assert judged(tmp_path, {"v": HEALTHY}, **TWIN).verdict == "pass"


def test_another_count_of_prompt_tokens_fails(tmp_path):
    result = judged(tmp_path, {"base": HEALTHY}, **TWIN | {"oracle": as_oracle(HEALTHY, 1)})
    assert result.verdict == "fail"
    assert "80 prompt tokens on the server, and 81 in transformers" in result.reason


def test_a_server_that_does_not_choose_its_likeliest_token_fails(tmp_path):
    records = probe("text", steps=[("cat", {"cat": -4.0, "dog": -0.05})])
    result = judged(tmp_path, {"base": records}, **TWIN | {"oracle": as_oracle(records)})
    assert result.variants["base"].lead("fail").kind == "not_greedy"


def test_a_variant_of_a_twin_can_have_its_own_model(project):
    file = project.write("s.yaml", "extends: cpu-twin\nvariants: {v: {model: tiny-random-olmo2}}")
    assert presets.preset_of(load_suite(file).of("v")) == presets.Preset()


def test_a_change_that_brings_a_fault_back_within_its_gap_passes(tmp_path):
    ours, main = ({"base": HEALTHY, "v": drifting(images)} for images in (0.5, 3))
    result = judged(tmp_path, ours, other_build=main, gaps=GAPS, version="0.5.23", **TWIN)
    assert result.variants["v"].origin == "fixed"


def test_a_gap_is_not_gone_while_any_drift_is_left(tmp_path):
    records, options = drifting([0] * 7 + [2.5]), TWIN | {"drift_tolerance": 0.6}
    result = judged(tmp_path, {"base": records}, known_gaps=GAPS, version="0.5.23", **options)
    assert kinds(result, "base") == []


def test_there_is_no_pass_without_its_replies(tmp_path):
    folder = make(tmp_path / "lost", {"base": HEALTHY}, **TWIN)
    (folder.path / "variants/base/oracle.json").unlink()
    assert verdict.judge(folder).verdict == "error"
    partial = TWIN | {"oracle": as_oracle(probe("text") + probe("image", 7))}
    assert judged(tmp_path, {"base": HEALTHY}, **partial).verdict == "error"


@pytest.mark.parametrize(
    ("records", "version", "expected", "found"),
    [
        (drifting(0.9), "0.5.23", "pass", ["known_gap"]),
        (drifting(0.9), "0.5.23-14-gabcdef", "pass", ["known_gap"]),
        (drifting(0.9), "0.5.24.dev14+gabcdef", "pass", ["known_gap"]),
        (drifting(0.9), "0.5.23.post1", "fail", []),
        (drifting(1.1), "0.5.23", "fail", []),
        (drifting([0.5] * 7 + [1.1]), "0.5.23", "fail", []),
        (drifting(0.9, text=0.1), "0.5.23", "fail", []),
        (drifting(0.9), "1.0.1", "fail", []),
        (drifting(0.9), "0.0.0.dev0", "fail", []),
        (drifting(), "0.5.23", "pass", ["gap_gone"]),
        (drifting(), "1.0.1", "pass", []),
    ],
)
def test_a_known_gap_of_one_nat_on_images(tmp_path, records, version, expected, found):
    result = judged(tmp_path, {"base": records}, known_gaps=GAPS, version=version, **TWIN)
    assert result.verdict == expected
    assert kinds(result, "base") == found


def test_a_gap_is_named_in_its_warning(tmp_path):
    result = judged(tmp_path, {"base": drifting(0.9)}, known_gaps=GAPS, version="0.5.23", **TWIN)
    assert result.variants["base"].findings[0].facts["reasons"] == ["The mask is causal"]


def test_only_a_variants_own_gap_excuses_drift_from_the_baseline(tmp_path):
    variants, options = {"base": HEALTHY, "v": drifting(0.9)}, TWIN | {"version": "0.5.23"}
    assert judged(tmp_path, variants, known_gaps=GAPS, **options).verdict == "fail"
    assert judged(tmp_path, variants, gaps=GAPS, **options).verdict == "pass"


@pytest.mark.parametrize(("mine", "expected"), [(0.5, "pass"), (0.9, "fail"), (0, "pass")])
def test_against_a_build_with_the_same_gap_only_its_fix_may_differ(tmp_path, mine, expected):
    ours, main = ({"base": HEALTHY, "v": drifting(images)} for images in (mine, 0.5))
    result = judged(tmp_path, ours, other_build=main, gaps=GAPS, version="0.5.23", **TWIN)
    assert result.verdict == expected


@pytest.mark.slow
def test_an_oracle_that_failed_once_is_asked_again_from_a_cached_run(project, monkeypatch):
    async def failing(plan, requests):
        asked.append(len(requests))
        raise GraphgateError("it ran out of memory")

    asked, checkout = [], Checkout(project)
    suite(project, {"base": {}}, probes=["text"], oracle="transformers")
    monkeypatch.setattr(twins, "has_torch", lambda _: True)
    monkeypatch.setattr(oracle, "run", failing)
    for out in ("first", "second"):
        assert (
            "ran out of memory" in project.run(against="main", repo=checkout.path, out=out).reason
        )
    assert asked == [6] * 4


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"oracle": "transformers", "probes": ["text"]}, "it needs torch, which comes with"),
        ({"model": "tiny-random-llama", "probes": ["text"]}, "it needs torch, which comes with"),
        ({"oracle": "transformers"}, "compared on probes, and there are none"),
        ({"oracle": "transformers", "probes": ["text"], "drift_tolerance": "warn"}, "only warns"),
        ({"known_gaps": [GAPS[0].model_dump()]}, "gaps from the oracle, and there is none"),
    ],
)
def test_what_cannot_work_is_refused_before_any_launch(project, monkeypatch, keys, says):
    monkeypatch.setattr(twins, "has_torch", lambda _: False)
    with pytest.raises(InputError, match=says):
        preflight(Request(project.suite(**keys)))
