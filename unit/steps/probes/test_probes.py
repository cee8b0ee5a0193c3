"""Each kind of fault, on the scripted server. test_real_engine.py has real ones."""

import json
import shutil
import subprocess

import pytest

from graphgate import load_suite
from graphgate.reports import wording
from graphgate.steps.probes import NAMES, measures, scenes
from support import scripted

pytestmark = pytest.mark.slow

SHAPED = {"chunked-prefill-size": 400, "dp-size": 2, "cuda-graph-bs-prefill": [32, 128, 380, 400]}


def probed(project, baseline=None, args=None, probes="all", keys=None, **script):
    variants = {"base": scripted(**baseline or {}), "v": scripted(args, **script)}
    project.suite(variants, probes=probes, **keys or {})
    return project.run().variants["v"]


def verdicts(variant):
    return {probe.verdict for probe in variant.probes.values()}


@pytest.mark.parametrize(
    ("fault", "first", "says"),
    [
        (
            "blind",
            "image",
            "image prompts are misread: base reads TIGER, and it said 'garbage' twice",
        ),
        ("cache-key", "same-text", "TIGER leaked from the image of request 0 into 1"),
        ("swap", "multi-image", "prompts with several images"),
        ("prefix", "prefix", "part of the prefix cache"),
        ("stale-hit", "repeat", "repeated prompts"),
        ("chunk", "chunk-edge", "chunk edge at 400 tokens"),
        ("bucket", "buckets", "400-token graph bucket"),
        ("window", "window", "past the sliding window"),
        ("after-large", "image-sizes", "small images around a large one"),
        ("leak", "concurrent", "leaked from the image of request"),
        ("rank-1", "dp-ranks", "DP rank 1"),
        ("frozen", "long-answer", "long answers"),
    ],
)
def test_each_fault_is_caught_first_by_its_own_probe(project, fault, first, says):
    variant = probed(project, args=SHAPED, fault=fault)
    assert next(name for name, probe in variant.probes.items() if probe.verdict == "fail") == first
    assert (variant.verdict, says in variant.reason) == ("fail", True), variant.reason


def test_a_healthy_variant_passes_and_requests_are_as_promised(project):
    variant = probed(project, args=SHAPED)
    assert ([*variant.probes], verdicts(variant)) == ([*NAMES], {"pass"})
    for body in (
        event["body"] for event in project.events("chat") if "cache_salt" in event["body"]
    ):
        assert (body["temperature"], body["chat_template_kwargs"]["thinking"]) == (0, False)
        assert not {"logprob_start_len", "prompt_logprobs", "echo"} & body.keys()
    replies = [json.loads(line) for line in (project.out / "variants/v/probes.jsonl").open()]
    lengths = {control: [] for control in (True, False)}
    for reply in (r for r in replies if r["probe"] == "buckets"):
        lengths[reply.get("control", False)].append(reply["prompt_tokens"])
    assert lengths[True] == lengths[False] == [128, 85, 380, 129, 400, 381]


def test_drift_fails_on_images_alone_and_the_stored_request_repeats_it(project):
    probe = probed(project, probes="image", image_drift=2.1, text_drift=0.03).probes["image"]
    assert probe.reason == "image prompts drift 2.10 nats from base (text 0.03, noise 0.00); 8 of 8"
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    with project.serving() as (url, _):
        command = f"URL={url}; {wording.curl_command(probe.requests)}"
        output = subprocess.check_output(["sh", "-c", command], cwd=project.out, text=True)
    assert (output.count("chat.completion"), "MUSIC" in output) == (8, True)


@pytest.mark.parametrize(
    ("script", "baseline", "keys", "verdict"),
    [
        ({"image_drift": 0.2}, {}, {}, "pass"),
        ({"image_drift": 0.5}, {}, {}, "warn"),
        ({"image_drift": 0.2}, {}, {"drift_tolerance": 0.1}, "fail"),
        ({"image_drift": 2}, {}, {"drift_tolerance": "warn"}, "warn"),
        ({"fault": "blind"}, {}, {"drift_tolerance": "warn"}, "fail"),
        ({"replay_drift": 1.5}, {}, {}, "warn"),  # healthy replay: text of that length drifts too
        ({"replay_drift": 5}, {}, {}, "fail"),  # that much is no rounding, even on text
        ({"text_drift": 1.5, "image_drift": 1.5}, {}, {}, "fail"),  # short text does not
        ({"fault": "blind"}, {"fault": "blind"}, {}, "warn"),
        ({"fault": "blind", "image_drift": 2}, {"fault": "blind"}, {}, "fail"),
        ({"no_logprobs": True}, {}, {}, "warn"),
    ],
)
def test_what_passes_warns_and_fails(project, script, baseline, keys, verdict):
    variant = probed(project, baseline, probes=["text", "window"], keys=keys, **script)
    gravest = next(v for v in ("fail", "error", "warn", "pass") if v in verdicts(variant))
    assert (gravest, variant.verdict) == (verdict, "fail" if verdict == "fail" else "pass")


def test_without_a_baseline_the_server_is_still_held_against_itself(project):
    project.suite(
        {"base": scripted(), "v": scripted({"dp-size": 2}, fault="rank-1")}, probes="dp-ranks"
    )
    variant = project.run(variants=["v"]).variants["v"]
    assert (variant.verdict, "this server reads" in variant.reason) == ("fail", True)
    assert variant.notes == ["no baseline at hand, so the probes were not compared with it"]


def test_alone_a_variant_that_reads_text_and_no_image_fails_and_the_baseline_warns(project):
    project.suite({name: scripted(fault="blind") for name in ("base", "v")}, probes="image")
    alone = [project.run(out=name, variants=[name]).variants[name] for name in ("base", "v")]
    assert [variant.probes["image"].verdict for variant in alone] == ["warn", "fail"]


def test_probes_that_can_measure_nothing_give_no_verdict(project):
    project.suite({"base": scripted(rambles=True, no_logprobs=True)}, probes="text")
    assert project.run().reason.startswith("base: nothing could be checked")


def test_a_slight_fault_in_all_images_is_named_before_the_probe_that_it_fails(project):
    variant = probed(project, probes=["image", "multi-image"], image_drift=0.5, fault="swap")
    assert variant.reason.startswith("image prompts drift 0.50 nats")
    assert [probe.verdict for probe in variant.probes.values()] == ["warn", "fail"]


def test_a_weak_model_that_always_says_one_word_has_no_leak(project):
    variant = probed(project, {"always": "TIGER"}, probes=["image", "same-text"], always="TIGER")
    assert (project.result()["verdict"], verdicts(variant)) == ("pass", {"warn"})


def test_a_near_tie_excuses_a_few_misses_and_not_most(project, monkeypatch):
    monkeypatch.setattr(measures, "is_near_tie", lambda *_: True)
    keys = {"drift_tolerance": "warn"}
    assert probed(project, probes="image", keys=keys, fault="blind").verdict == "fail"
    project.out = project.path / "few"
    assert verdicts(
        probed(project, probes="repeat", keys=keys, fault="stale-hit", only="TIGER")
    ) == {"warn"}


@pytest.mark.parametrize(
    ("args", "resolves", "verdict"),
    [
        ({"attn-dp-size": 4}, {"chunked_prefill_size": 1024}, "fail"),
        ({}, {"chunked_prefill_size": 1024}, "error"),  # nothing told the baseline where to aim
    ],
)
def test_a_chunk_size_that_the_server_resolves_is_aimed_at_too(project, args, resolves, verdict):
    assert (
        probed(project, args=args, probes="chunk-edge", fault="chunk", resolves=resolves).verdict
        == verdict
    )


def test_a_graph_that_is_on_by_default_is_asked_of_an_eager_baseline(project):
    eager = {"args": {"cuda-graph-backend-prefill": "disabled"}}
    assert probed(project, eager, probes="buckets", fault="blind").verdict == "fail"
    assert project.result()["variants"]["base"]["verdict"] == "pass"


def test_a_fall_in_acceptance_on_images_alone_warns(project):
    drafts = {"speculative-algorithm": "DSPARK"}
    variant = probed(project, {"args": drafts}, drafts, "long-answer", accept_images=1.2)
    assert (
        variant.probes["long-answer"].reason
        == "draft acceptance on image prompts fell from 3.00 to 1.20"
    )


def test_a_text_model_skips_the_image_probes_and_a_variant_with_none_left_is_an_error(project):
    variant = probed(project, {"text_only": True}, probes=["text", "image"], text_only=True)
    assert [probe.verdict for probe in variant.probes.values()] == ["pass", "skip"]
    project.suite({"base": scripted(text_only=True)}, probes="image")
    assert project.run(out="none-left").verdict == "error"


def test_the_worst_case_for_the_deepseek_suite_is_within_10000_tokens(project):
    """A baseline that answers every variant's probes twice, each to its cap."""
    shipped = load_suite("deepseek-v41-flash-gb300").variants
    project.suite(
        {name: scripted(v.args, rambles=True) for name, v in shipped.items()}, probes="all"
    )
    project.run(variants=["tp4-ep4"])
    assert 5000 < sum(event["body"]["max_tokens"] for event in project.events("chat")) <= 10_000


def test_drift_and_near_ties():
    sure = [("a", {"a": -0.01, "b": -5.0}), ("c", {"c": -0.1, "d": -3.0})]
    parted = [("b", {"b": -0.01, "a": -5.0}), ("x", {"x": 0.0})]
    assert measures.drift(sure, sure) == 0
    assert measures.drift(sure, parted) == pytest.approx(4.99)
    assert measures.drift([("a", {"a": 0.0, "z": -20})], [("a", {"a": 0.0, "z": -30})]) == 0
    assert measures.drift([("a", {"a": -0.01})], [("b", {"b": -0.01})]) > 4
    tie = [("a", {"a": -0.68, "b": -0.7})], [("b", {"b": -0.68, "a": -0.7})]
    assert (measures.is_near_tie(*tie), measures.is_near_tie(sure, parted)) == (True, False)
    assert set(scenes.PROBES) == set(NAMES)
