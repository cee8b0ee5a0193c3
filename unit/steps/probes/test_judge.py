"""The probes' rules, as functions of records."""

import math

import pytest

from graphgate.engine.replies import NO_LOGPROB
from graphgate.steps.probes import measures
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from made_runs import REPLAY, as_oracle, judged, probe, reference, steps

ALL = range(8)


def outcome(result, name="v"):
    """The variant's verdict, and the kind of its gravest finding."""
    variant = result.variants[name]
    lead = variant.lead(variant.verdict if variant.verdict != "pass" else "warn")
    return variant.verdict, lead and lead.kind


@pytest.mark.parametrize(
    ("ours", "options", "verdict", "kind"),
    [
        ({"drift": 0.2}, {}, "pass", None),
        ({"drift": 0.5}, {}, "pass", "drift"),
        ({"drift": 0.7}, {}, "fail", "drift"),
        ({"drift": 0.2}, {"drift_tolerance": 0.1}, "fail", "drift"),
        ({"drift": 2}, {"drift_tolerance": "warn"}, "pass", "drift"),
        ({"missed": ALL}, {"drift_tolerance": "warn"}, "fail", "misread"),
        # One request is enough, if it is far out.
        ({"drift": [2] + [0] * 7}, {}, "pass", "drift"),
        ({"drift": [5] + [0] * 7}, {}, "fail", "drift"),
        ({"text_drift": 5}, {}, "fail", "drift"),
        # Text that drifts too excuses nothing.
        ({"drift": 6, "text_drift": 2.5}, {}, "fail", "drift"),
        ({"drift": 1.5, "text_drift": 1.5, "tokens": 300}, {}, "fail", "drift"),
        # Bounded replay does, past its window and up to a point.
        ({"drift": 1.5, "text_drift": 1.5, "tokens": 300}, {"args": REPLAY}, "pass", "drift"),
        ({"drift": 1.5, "text_drift": 1.5, "tokens": 128}, {"args": REPLAY}, "fail", "drift"),
        ({"drift": 6, "text_drift": 2.5, "tokens": 300}, {"args": REPLAY}, "fail", "drift"),
        ({"steps": []}, {}, "error", "no_logprobs"),
        ({"steps": []}, {"drift_tolerance": "warn"}, "pass", "no_logprobs"),
        ({"steps": [("a", {"a": NO_LOGPROB})]}, {}, "error", "logprobs_not_finite"),
        ({"steps": [("a", {"a": 0, "b": NO_LOGPROB})]}, {}, "error", "logprobs_not_finite"),
        ({"error": "HTTP 500"}, {}, "error", "requests_failed"),
    ],
)
def test_against_a_healthy_baseline(tmp_path, ours, options, verdict, kind):
    result = judged(tmp_path, {"base": probe("image"), "v": probe("image", **ours)}, **options)
    assert outcome(result) == (verdict, kind)


@pytest.mark.parametrize("drift", [[1.3, 0], [0, 5]])
def test_one_edge_of_a_bucket_is_enough(tmp_path, drift):
    sides = {"base": probe("buckets", 2), "v": probe("buckets", 2, drift=drift)}
    assert outcome(judged(tmp_path, sides)) == ("fail", "drift")


@pytest.mark.parametrize(
    ("noise", "drift", "theirs", "ours"),
    [
        (0.3, 0.2, "pass", "pass"),
        (0.3, 1, "pass", "error"),
        (0.3, 2, "pass", "fail"),
        (2, 0, "error", "pass"),
    ],
)
def test_a_noisy_baseline_makes_no_drift_a_pass(tmp_path, noise, drift, theirs, ours):
    result = judged(
        tmp_path, {"base": probe("image", noise=noise), "v": probe("image", drift=drift)}
    )
    assert [variant.verdict for variant in result.variants.values()] == [theirs, ours]


def test_a_miss_that_the_baseline_shares_only_warns(tmp_path):
    weak = probe("image", missed=range(6))
    assert outcome(judged(tmp_path, {"base": weak, "v": weak})) == ("pass", "miss_shared")


@pytest.mark.parametrize(
    ("name", "missed", "expected"),
    [
        ("v", [], ("pass", None)),
        ("v", [3], ("error", "miss_unexplained")),
        ("v", ALL, ("fail", "blind")),
        ("base", [3], ("pass", "miss_shared")),
        ("base", ALL, ("error", "blind")),
    ],
)
def test_with_nothing_to_compare_with(tmp_path, name, missed, expected):
    assert outcome(judged(tmp_path, {name: probe("image", missed=missed)}), name) == expected


@pytest.mark.parametrize(("name", "verdict"), [("image", "error"), ("window", "pass")])
def test_all_sides_may_miss_a_hard_probe_and_not_a_plain_one(tmp_path, name, verdict):
    blind = probe("text") + probe(name, missed=ALL)
    assert judged(tmp_path, {"base": blind, "v": blind}).verdict == verdict


@pytest.mark.parametrize(
    ("names", "options", "verdict"),
    [
        (["base", "v"], {}, "error"),
        (["base", "v"], {"drift_tolerance": 0.01}, "pass"),  # as suites of random weights were
        (["base"], {"drift_tolerance": 0.01}, "error"),
        (["base", "v"], {"known_answers": False}, "pass"),
        (["base"], {"known_answers": False}, "pass"),
        (["v"], {"known_answers": False}, "error"),
    ],
)
def test_a_server_that_reads_nothing(tmp_path, names, options, verdict):
    sides = dict.fromkeys(names, probe("text", missed=ALL))
    assert judged(tmp_path, sides, **options).verdict == verdict


def test_with_no_answers_and_no_logprobs_even_the_baseline_has_no_evidence(tmp_path):
    assert (
        judged(tmp_path, {"base": probe("text", steps=[])}, known_answers=False).verdict == "error"
    )


def test_replies_that_never_got_past_their_thinking_are_no_evidence(tmp_path):
    thinking = probe("image", cut_off_thinking=True)  # though the word is in the thought
    result = judged(tmp_path, {"base": thinking, "v": thinking}, drift_tolerance=0.1)
    assert outcome(result) == ("error", "cut_off_thinking")


@pytest.mark.parametrize("name", ["base", "v"])
def test_a_reference_of_other_probes_is_no_comparison(tmp_path, name):
    other = reference(probes=probe("window"))
    result = judged(tmp_path, {name: probe("image", drift=6)}, reference=other)
    assert outcome(result, name) == ("error", "nothing_to_compare")


def test_a_slight_fault_in_all_images_is_named_before_the_probe_that_it_fails(tmp_path):
    ours = probe("image", drift=0.5) + probe("multi-image", drift=1)
    result = judged(tmp_path, {"base": probe("image") + probe("multi-image"), "v": ours})
    assert outcome(result) == ("fail", "drift_in_general")


@pytest.mark.parametrize(("missed", "verdict"), [(range(4), "pass"), (range(5), "fail")])
def test_a_near_tie_excuses_half_of_the_misses_and_not_most(tmp_path, missed, verdict):
    theirs = probe("image", steps=[("a", {"a": -0.68, "b": -0.7})])
    ours = probe("image", missed=missed, steps=[("b", {"b": -0.68, "a": -0.7})])
    assert judged(tmp_path, {"base": theirs, "v": ours}).verdict == verdict


def test_a_weak_model_that_always_says_one_word_has_no_leak(tmp_path):
    weak = probe("same-text", text="TIGER")
    assert outcome(judged(tmp_path, {"base": weak, "v": weak})) == ("error", "blind")
    weak += probe("image", missed=range(1, 7))
    assert outcome(judged(tmp_path, {"base": weak, "v": weak})) == ("pass", "miss_shared")


def test_one_word_and_one_colour_by_luck_are_no_sight(tmp_path):
    lucky = probe("image", missed=range(1, 8)) + probe("colours", 4, missed=[0, 2, 3])
    assert outcome(judged(tmp_path, {"base": lucky, "v": lucky})) == ("error", "blind")


def test_drift_and_near_ties():
    sure = [("a", {"a": -0.01, "b": -5.0}), ("c", {"c": -0.1, "d": -3.0})]
    parted = [("b", {"b": -0.01, "a": -5.0}), ("x", {"x": 0.0})]
    assert measures.drift(sure, sure) == 0
    assert measures.drift(sure, parted) == pytest.approx(4.99)
    assert measures.drift([("a", {"a": 0.0, "z": -20})], [("a", {"a": 0.0, "z": -30})]) == 0
    assert measures.drift([("a", {"a": -0.01})], [("b", {"b": -0.01})]) > 4
    assert measures.drift(sure, [("a", {"a": math.nan})]) is None
    tie = [("a", {"a": -0.68, "b": -0.7})], [("b", {"b": -0.68, "a": -0.7})]
    assert (measures.is_near_tie(*tie), measures.is_near_tie(sure, parted)) == (True, False)


def test_only_a_planned_hit_under_encoder_replay_has_a_wider_limit():
    cold = ProbeReply(probe="repeat", scene="s", index=0, case="c", prompt_tokens=268)
    hit = cold.model_copy(update={"must_be_cached": 224})
    unplanned = cold.model_copy(update={"cached_tokens": 256})
    for replays_hits, expected in ((False, [1, 1, 1]), (True, [1, 2, 1])):
        limits = Limits(0.25, replays=True, replays_hits=replays_hits)
        assert [limits.of(reply) for reply in (cold, hit, unplanned)] == expected


def rotated(drift):
    """A JPEG with an EXIF rotation, which lies this far from its upright pixels."""
    replies = probe("jpeg", 2, drift=[drift, 0], only_warns=True, is_optional=True)
    for reply in replies:
        reply.case, reply.like = ("turned", 1) if reply.index == 0 else ("upright", None)
        reply.steps = steps("a", drift if reply.index == 0 else 0)
    return [reply for reply in replies if not reply.control] + probe("text")


@pytest.mark.parametrize(
    ("main", "ours", "verdict"), [(0, 2, "fail"), (2, 0, "warn"), (2, 4, "warn"), (2, 2, "pass")]
)
def test_only_a_change_that_loses_the_exif_rotation_fails(tmp_path, main, ours, verdict):
    result = judged(tmp_path, {"base": rotated(ours)}, other_build={"base": rotated(main)})
    assert result.variants["base"].probes["jpeg"].verdict == verdict


def test_what_the_change_brought_comes_before_what_main_has_too(tmp_path):
    main = probe("image")
    sides = {"other_build": {"base": main}, "oracle": as_oracle(main, more_tokens=9)}
    result = judged(tmp_path, {"base": probe("image", drift=2)}, **sides)
    assert result.reason.startswith("base answers image unlike base on main")
