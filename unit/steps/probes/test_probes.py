"""Each kind of fault, on the scripted server. test_real_engine.py has real ones."""

import json
import shutil
import subprocess

import pytest

from graphgate import load_suite
from graphgate.reports import wording
from graphgate.steps.probes.table import PROBES
from support import scripted

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_shrinking")]
NAMES = list(PROBES)

SHAPED = {"chunked-prefill-size": 400, "dp-size": 2, "cuda-graph-bs-prefill": [32, 128, 380, 400]}


def probed(project, baseline=None, args=None, probes="all", keys=None, **script):
    variants = {"base": scripted(**baseline or {}), "v": scripted(args, **script)}
    project.suite(variants, probes=probes, **keys or {})
    return project.run().variants["v"]


def up_to(name):
    """Later probes can't change which is the first to fail."""
    return list(NAMES[: NAMES.index(name) + 1])


@pytest.fixture
def healthy_reference(project, tmp_path_factory):
    """The baseline's replies for a SHAPED variant. They are recorded once, for all tests."""
    path = tmp_path_factory.getbasetemp() / "healthy-probes.json"
    if not path.exists():
        project.suite({"base": scripted(), "v": scripted(SHAPED)}, probes=up_to("long-answer"))
        assert project.cli("record", project.file, "--to", path).returncode == 0
    return path


def verdicts(variant):
    return {probe.verdict for probe in variant.probes.values()}


@pytest.mark.parametrize(
    ("fault", "first", "says"),
    [
        ("blind", "image", 'It said "garbage" where the reference reads TIGER'),
        ("bgr", "colours", 'It said "BLUE" where the reference reads RED'),
        ("jpeg", "jpeg", "JPEG images"),
        ("cache-key", "same-text", "TIGER leaked from the image of request 0 into 1"),
        ("swap", "multi-image", "prompts with several images"),
        ("prefix", "prefix", "part of the prefix cache"),
        ("stale-hit", "repeat", "repeated prompts"),
        ("chunk", "chunk-edge", "chunk edge at 400 tokens"),
        ("bucket", "buckets", "400-token graph bucket"),
        ("window", "window", "past the sliding window"),
        ("after-large", "image-sizes", "small images around a large one"),
        ("leak", "concurrent", "leaked from the image of request"),
        ("mixed-batch", "concurrent", "share a batch with text-only requests"),
        ("crowd", "concurrent", "24 requests in flight"),
        ("rank-1", "dp-ranks", "DP rank 1"),
        ("frozen", "long-answer", "long answers"),
    ],
)
def test_each_fault_is_caught_first_by_its_own_probe(
    project, healthy_reference, fault, first, says
):
    project.suite({"base": scripted(), "v": scripted(SHAPED, fault=fault)}, probes=up_to(first))
    variant = project.run(variants=["v"], reference=healthy_reference).variants["v"]
    assert next(name for name, probe in variant.probes.items() if probe.verdict == "fail") == first
    assert variant.reason.startswith(variant.probes[first].reason.partition(".")[0])
    assert variant.verdict == "fail"
    assert says in variant.probes[first].reason


def test_a_healthy_variant_passes_and_requests_are_as_promised(project):
    variant = probed(project, args=SHAPED, keys={"traffic": {"requests": 30}})
    left_out = ("video", "thinking", "adapters", "keys", "tiers", "endpoints")
    for name in left_out:
        assert variant.probes.pop(name).verdict == "skip"
    assert verdicts(variant) == {"pass"}
    assert [*variant.probes] == [name for name in NAMES if name not in left_out]
    for body in (
        event["body"] for event in project.events("chat") if "cache_salt" in event["body"]
    ):
        assert bool(body["temperature"]) == ("seed" in body)
        assert body["chat_template_kwargs"]["thinking"] is False
        assert not {"logprob_start_len", "prompt_logprobs", "echo"} & body.keys()
    replies = [json.loads(line) for line in (project.out / "variants/v/probes.jsonl").open()]
    lengths = {control: [] for control in (True, False)}
    for reply in (r for r in replies if r["probe"] == "buckets"):
        lengths[reply.get("control", False)].append(reply["prompt_tokens"])
    assert lengths[True] == lengths[False] == [128, 85, 380, 129, 400, 381]


def test_drift_fails_on_images_alone_and_the_stored_request_repeats_it(project):
    probe = probed(project, probes="image", image_drift=2.1, text_drift=0.03).probes["image"]
    assert (probe.verdict, probe.drift, probe.control) == ("fail", [2.1] * 8, [0.03] * 8)
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    with project.serving() as (url, _):
        command = f"URL={url}; {wording.curl_command(probe)}"
        output = subprocess.check_output(["sh", "-c", command], cwd=project.out, text=True)
    assert (output.count("chat.completion"), "MUSIC" in output) == (8, True)


def test_replay_that_the_server_turns_on_by_itself_is_allowed_for(project):
    live = {"enable_decoder_swa_bounded_replay": True}
    assert (
        probed(project, probes=["text", "window"], replay_drift=1.5, resolves=live).verdict
        == "pass"
    )


def test_a_model_that_knows_no_answers_gets_short_replies_and_no_warnings(project):
    variant = probed(
        project,
        {"rambles": True},
        probes=[name for name in up_to("long-answer") if name not in ("dp-ranks", "adapters")],
        keys={"known_answers": False},
        rambles=True,
    )
    assert project.result()["reason"].startswith("every gate held.")
    assert "arning" not in project.result()["reason"]
    assert variant.probes["image"].read == 0
    assert max(event["body"]["max_tokens"] for event in project.events("chat")) < 20


def test_without_a_baseline_the_server_is_still_held_against_itself(project):
    project.suite(
        {"base": scripted(), "v": scripted({"dp-size": 2}, fault="rank-1")}, probes="dp-ranks"
    )
    variant = project.run(variants=["v"]).variants["v"]
    assert (variant.verdict, "this server, asked another way, reads" in variant.reason) == (
        "fail",
        True,
    )
    assert variant.notes == ["no baseline at hand, so the probes were not compared with it"]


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
    (found,) = variant.probes["long-answer"].findings
    assert (found.verdict, found.facts) == ("warn", {"before": 2.5, "now": 1})  # of six tokens


def test_a_text_model_skips_the_image_probes_and_a_variant_with_none_left_is_an_error(project):
    variant = probed(project, {"text_only": True}, probes=["text", "image"], text_only=True)
    assert [probe.verdict for probe in variant.probes.values()] == ["pass", "skip"]
    project.suite({"base": scripted(text_only=True)}, probes="image")
    assert project.run(out="none-left").verdict == "error"


def test_the_worst_case_for_the_deepseek_suite_is_within_20000_tokens(project):
    """A baseline that answers every variant's probes twice, each to its cap."""
    shipped = load_suite("deepseek-v41-flash-gb300").variants
    project.suite(
        {name: scripted(v.args, rambles=True) for name, v in shipped.items()}, probes="all"
    )
    project.run(variants=["tp4-ep4"])
    assert 10_000 < sum(event["body"]["max_tokens"] for event in project.events("chat")) <= 20_000
