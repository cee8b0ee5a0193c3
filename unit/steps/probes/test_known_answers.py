"""The field's faults that short, greedy, single turns can't show."""

import json

import pytest

from support import scripted

pytestmark = pytest.mark.slow


def model(project, config):
    project.write("model/config.json", json.dumps({"model_type": "llama"} | config))
    return "model"


def test_each_fault_fails_its_own_probe_and_no_other(project):
    faults = {
        "second-turn": "second-turn",
        "never-samples": "sampling",
        "no-top-k": "sampling",
        "mirrored": "place",
        "late-nonsense": "long-answer",
        "long-prompt": "long-prompt",
        "backwards": "video",
    }
    variants = {"base": scripted()} | {fault: scripted(fault=fault) for fault in faults}
    named = model(project, {"video_token_id": 1})
    project.suite(variants, probes=sorted(set(faults.values())), model=named)
    for name, variant in project.run().variants.items():
        others = {key: one.verdict for key, one in variant.probes.items() if one.verdict != "pass"}
        assert others == ({faults[name]: "fail"} if name in faults else {}), name


def test_a_second_turn_needs_no_baseline(project):
    project.suite({"base": scripted(fault="second-turn")}, probes=["second-turn"])
    result = project.run()
    assert (result.verdict, "second turns" in result.reason) == ("fail", True)


@pytest.mark.parametrize(
    ("config", "script", "verdict"),
    [
        ({"thinker_config": {"vision_config": {"depth": 1}}}, {}, "error"),
        ({}, {"sees_all_the_same": True, "fault": "blind"}, "error"),
        ({}, {"sees_all_the_same": True}, "pass"),
    ],
)
def test_a_server_that_calls_itself_text_only_is_not_taken_at_its_word(
    project, config, script, verdict
):
    variants = {"base": scripted(text_only=True, **script)}
    project.suite(variants, probes=["text", "image"], model=model(project, config))
    result = project.run()
    assert result.verdict == verdict
    assert bool(result.variants["base"].probes["image"].asked) == bool(script)


def test_text_is_not_called_unaffected_where_its_controls_drift(project):
    variants = {"base": scripted(), "worn": scripted(image_drift=5, replay_drift=5)}
    project.suite(variants, probes=["text", "colours", "window"])
    result = project.run()
    assert (result.verdict, "Text is not affected" in result.reason) == ("fail", False)


def test_a_server_that_cannot_decode_video_only_warns(project):
    named = model(project, {"video_token_id": 1})
    project.suite({"base": scripted(no_ffmpeg=True)}, probes=["image", "video"], model=named)
    result = project.run()
    assert (result.verdict, result.variants["base"].probes["video"].verdict) == ("pass", "warn")


def test_a_video_that_only_the_variant_refuses_fails_with_the_refusal(project):
    named = model(project, {"video_token_id": 1})
    project.suite(
        {"base": scripted(), "v": scripted(no_ffmpeg=True)}, probes=["video"], model=named
    )
    result = project.run()
    assert result.verdict == "fail"
    assert result.reason.startswith(
        "v refuses the order of a video, which base takes. It says: HTTP"
    )
