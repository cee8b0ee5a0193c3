"""Faults that a baseline can share, models that think, and probes that must show their reach."""

import json

import pytest

from support import scripted

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_shrinking")]


def alone(project, probes, args=None, keys=None, **script):
    project.suite({"base": scripted(args, **script)}, probes=probes, **keys or {})
    return project.run().variants["base"]


def kinds(check):
    return [found.kind for found in check.findings]


@pytest.mark.parametrize(
    ("fault", "probe", "says"),
    [
        ("bgr", "colours", "swaps red and blue"),
        ("jpeg", "jpeg", "misreads JPEG images"),
        ("mixed-batch", "concurrent", "share a batch with text-only requests"),
        ("crowd", "concurrent", "24 requests in flight"),
        ("short-hash", "many-images", "takes one of many distinct images for another"),
    ],
)
def test_a_fault_in_the_baseline_itself_fails(project, fault, probe, says):
    variant = alone(project, ["text", probe], fault=fault)
    assert variant.probes[probe].verdict == "fail"
    assert says in variant.reason


def test_naming_a_colour_beside_another_word_is_no_swap(project):
    variant = alone(project, ["text", "image", "colours"], always="TIGER RED")
    assert (variant.verdict, kinds(variant)) == ("error", ["blind"])


@pytest.mark.parametrize(
    "style", [{}, {"reasoning_parser": True}, {"opening": []}], ids=["tags", "parser", "unopened"]
)
def test_probes_and_drawn_get_past_the_thinking(project, style):
    thinking = {"thoughts": 80, **style}
    variants = {"base": scripted(**thinking), "blind": scripted(**thinking, fault="blind")}
    project.suite(variants, probes=["text", "image"], evals={"drawn": {"threshold": 0.75}})
    base, blind = project.run().variants.values()
    assert base.reason.startswith("every gate held.")
    assert "arning" not in base.reason
    assert base.evals["drawn"].correct == 12
    assert (blind.probes["image"].verdict, blind.evals["drawn"].correct) == ("fail", 0)


def test_drawn_has_no_verdict_on_a_model_that_never_stops_thinking(project):
    variant = alone(project, "none", keys={"evals": {"drawn": {"threshold": 0.75}}}, thoughts=5000)
    assert variant.verdict == "error"
    assert "cut off while it was thinking" in variant.reason


def test_many_images_says_how_far_it_got_when_its_tokens_run_out(project):
    probe = alone(project, ["many-images"], thoughts=80).probes["many-images"]
    assert probe.verdict == "warn"
    assert kinds(probe) == ["few_images"]
    assert 50 < probe.asked < 120
    assert sum(len(e["body"]["messages"]) * 83 for e in project.events("chat")) < 10_000


def test_cache_probes_outgrow_the_page_and_prove_their_hit(project):
    cached = ["same-text", "prefix", "repeat"]
    variant = alone(project, cached, resolves={"page_size": 512})
    for probe in variant.probes.values():
        assert (probe.verdict, probe.findings[0].facts["cached"]) == ("pass", 512)


def test_a_cache_key_that_ignores_the_image_fails_under_large_pages(project):
    variant = alone(project, ["same-text", "image"], {"page-size": 256}, fault="page-key")
    assert variant.verdict == "fail"
    assert "a page long" in variant.reason


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ({"enable-cache-report": True}, ("error", ["cache_missed"])),
        ({}, ("pass", ["hit_not_reported"])),
        ({"enable-cache-report": True, "disable-radix-cache": True}, ("pass", [])),
    ],
)
def test_a_cache_that_is_never_hit(project, args, expected):
    probe = alone(project, ["repeat"], args, fault="no-hits").probes["repeat"]
    assert (probe.verdict, kinds(probe)) == expected


def test_multi_image_sends_the_same_sizes_in_both_orders(project):
    alone(project, ["multi-image"])
    lines = (project.out / "variants/base/probes.jsonl").read_text().splitlines()
    pairs = [r for r in map(json.loads, lines) if "equal totals" in r["case"] and r.get("shown")]
    assert (len(pairs), len({reply["prompt_tokens"] for reply in pairs})) == (4, 1)


@pytest.mark.parametrize(
    ("args", "drift", "verdict"),
    [
        ({}, 0, "pass"),
        ({}, 1.5, "fail"),
        ({"enable-decoder-swa-bounded-replay": True}, 1.1, "pass"),
        ({"enable-decoder-swa-bounded-replay": True}, 3, "fail"),
    ],
)
def test_decode_is_held_against_prefill_with_no_baseline(project, args, drift, verdict):
    variant = alone(project, ["decode"], args, decode_drift=drift)
    assert (variant.verdict, variant.probes["decode"].drift) == (verdict, [drift] * 12)


def test_decode_shows_nothing_where_the_text_splits_into_other_tokens(project):
    variant = alone(project, ["decode"], odd_reply={"usage": {"prompt_tokens": 99}})
    assert (variant.verdict, kinds(variant.probes["decode"])) == ("error", ["few_cuts"])
