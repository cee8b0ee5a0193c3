"""The rules for generated requests, as functions of records. Drift has one rule for all probes."""

import pytest

from graphgate import verdict as the_judge
from graphgate.engine.replies import NO_LOGPROB
from graphgate.steps.probes.records import TOO_LONG, ProbeState
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import KnownGap
from made_runs import REPLAY, judged, make, probe, reference, refused, traffic

ONE_FAR_OUT = [5] + [0] * 7
NOT_FINITE = {"steps": [("a", {"a": NO_LOGPROB})]}


def kinds(result, name):
    """The verdict of each of the probe's findings, by kind."""
    return {one.kind: one.verdict for one in result.variants[name].probes["traffic"].findings}


@pytest.mark.parametrize("args", [None, REPLAY])
@pytest.mark.parametrize("noise", [0, 0.25])
@pytest.mark.parametrize("drift", [0.2, 0.4, 0.7, 1.5, 2.5, 4, [1.3] + [0] * 7, [6] + [0] * 7])
def test_fixed_and_generated_requests_get_the_same_verdict(tmp_path, drift, noise, args):
    fixed = {
        "base": probe("image", tokens=300, noise=noise),
        "v": probe("image", tokens=300, drift=drift),
    }
    generated = {
        "base": traffic(tokens=300),
        "v": traffic(tokens=300, drift=drift, from_copy=noise),
    }
    of_fixed = judged(tmp_path, fixed, args=args).variants["v"].probes["image"]
    of_generated = judged(tmp_path, generated, args=args).variants["v"].probes["traffic"]
    assert of_generated.verdict == of_fixed.verdict


@pytest.mark.parametrize(
    ("ours", "kind", "verdict"),
    [
        ({}, "traffic_held", "pass"),
        ({"from_copy": 0.2}, "traffic_held", "pass"),
        ({"from_copy": 0.4}, "traffic_drift", "warn"),
        ({"from_copy": 1}, "traffic_too_noisy", "error"),
        ({"from_copy": ONE_FAR_OUT}, "traffic_drift", "fail"),
        ({"from_copy": ONE_FAR_OUT, "again": False}, "traffic_once", "warn"),
        ({"text": "garbage"}, "traffic_other_text", "fail"),
        ({"finish_reason": "stop"}, "other_ending", "fail"),
        ({"prompt_tokens": 81}, "other_prompt", "fail"),
        (refused(), "traffic_refused", "fail"),
        ({"copies": refused()}, "traffic_refused", "fail"),
        (NOT_FINITE | {"copies": NOT_FINITE}, "logprobs_not_finite", "error"),
        ({"steps": [], "copies": {"steps": []}}, "traffic_unmeasured", "error"),
    ],
)
def test_with_no_other_side(tmp_path, ours, kind, verdict):
    result = judged(tmp_path, {"base": traffic(**ours)})
    assert result.variants["base"].probes["traffic"].verdict == verdict
    assert kinds(result, "base")[kind] == verdict


def one_refused(words, finish_reason=""):
    """The first request is refused, and so is its copy."""
    replies = []
    for reply in traffic():
        is_first = reply.case == "request 0"
        replies.append(reply.model_copy(update=refused(words, finish_reason) if is_first else {}))
    return replies


@pytest.mark.parametrize(
    ("words", "kind", "verdict"),
    [
        ("HTTP 400: a bad shape", "traffic_never_answered", "warn"),
        ("HTTP 400: CUDA error: misaligned", "refusal_is_a_fault", "error"),
    ],
)
def test_a_request_that_is_refused_even_alone(tmp_path, words, kind, verdict):
    result = judged(tmp_path, {"base": one_refused(words)})
    assert result.variants["base"].probes["traffic"].verdict == verdict
    assert kinds(result, "base")[kind] == verdict


@pytest.mark.parametrize(
    ("ours", "kind"),
    [
        (traffic(drift=ONE_FAR_OUT), "traffic_drift"),
        (traffic(drift=1), "traffic_drift"),
        (one_refused("HTTP 400: a bad shape"), "traffic_refused"),
        (traffic(text="garbage", copies={"text": "garbage"}), "other_text"),
    ],
)
def test_what_goes_wrong_even_alone_fails_beside_the_baseline(tmp_path, ours, kind):
    result = judged(tmp_path, {"base": traffic() + probe("text"), "v": ours + probe("text")})
    assert kinds(result, "v")[kind] == "fail"
    assert result.variants["v"].probes["traffic"].requests == [
        "variants/v/requests/traffic-a-08.json"
    ]
    assert "Text is not affected" not in result.reason
    assert result.variants["base"].verdict == "pass"


def test_a_server_does_not_excuse_its_drift_by_being_noisy_too(tmp_path):
    steady = judged(tmp_path, {"base": traffic(), "v": traffic(drift=1)})
    noisy = judged(tmp_path, {"base": traffic(), "v": traffic(drift=1, from_copy=0.25)})
    assert steady.verdict == "fail"
    assert noisy.verdict == "error"
    assert "too noisy to tell" in noisy.reason


@pytest.mark.parametrize(("our_context", "verdict"), [(4096, "fail"), (100, "warn")])
def test_too_long_is_an_excuse_only_with_less_room_than_the_baseline(
    tmp_path, our_context, verdict
):
    folder = make(tmp_path, {"base": traffic(), "v": one_refused("too long", TOO_LONG)})
    for name, context in (("base", 4096), ("v", our_context)):
        sizes = Sizes(plain=80, image=60, chunk=0, window=128, ranks=1, context=context)
        state = ProbeState(probe_scenes=["traffic-a"], sizes=sizes)
        VariantFolder.all_in(folder)[name].write(state)
    assert the_judge.judge(folder).variants["v"].probes["traffic"].verdict == verdict


def test_a_reference_with_other_requests_only_warns(tmp_path):
    of_another_seed = [reply.model_copy(update={"scene": "traffic-b"}) for reply in traffic()]
    result = judged(tmp_path, {"base": traffic()}, reference=reference(probes=of_another_seed))
    assert result.verdict == "pass"
    assert kinds(result, "base")["traffic_not_in_reference"] == "warn"


def test_a_known_gap_leaves_the_requests_of_its_kind_unjudged(tmp_path):
    gaps = [KnownGap(reason="The mask is causal", releases=["0.5.23"], nats=1)]
    variants = {"base": traffic(), "v": traffic(drift=5)}
    result = judged(tmp_path, variants, gaps=gaps, version="0.5.23")
    assert result.verdict == "pass"
    assert kinds(result, "v")["traffic_in_gap"] == "warn"


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({"from_copy": ONE_FAR_OUT}, {"from_copy": [6] + [0] * 7}),
        ({"from_copy": ONE_FAR_OUT}, {"from_copy": [0] * 7 + [5]}),
        ({"from_copy": [4, 4] + [0] * 6}, {"from_copy": [4, 6] + [0] * 6}),
        ({"text": "garbage"}, {"text": "rubbish"}),
        (refused("HTTP 400: a bad shape"), refused("HTTP 500: a bad index")),
    ],
)
def test_a_larger_or_another_fault_is_not_the_same_fault(tmp_path, theirs, ours):
    def fault(fields):
        return judged(tmp_path, {"base": traffic(**fields)}).variants["base"].lead("fail")

    assert fault(theirs).is_same_fault(fault(theirs))
    assert not fault(ours).is_same_fault(fault(theirs))


@pytest.mark.parametrize(
    ("model", "slides", "tokens", "verdict"),
    [
        ("tiny-random-qwen3-vl", False, 300, "fail"),
        ("tiny-random-deepseek-v41", True, 100, "fail"),
        ("tiny-random-deepseek-v41", True, 300, "warn"),  # the image may have left its window
        ("org/model", False, 100, "warn"),
    ],
)
def test_an_unseen_patch_fails_only_a_twin_that_must_see_it(
    tmp_path, model, slides, tokens, verdict
):
    replies = traffic(tokens=tokens)
    replies[0].like = replies[0].echo
    folder = make(tmp_path, {"base": replies})
    manifest = folder.manifest()
    manifest.settings.model = model
    folder.save_manifest(manifest)
    variant = VariantFolder(folder, manifest, "base")
    sizes = Sizes(plain=9, image=9, chunk=0, window=128, ranks=1, context=4096, slides=slides)
    variant.write(ProbeState(probe_scenes=["traffic-a"], sizes=sizes))
    assert kinds(the_judge.judge(folder), "base")["traffic_patch_unseen"] == verdict
