"""What the other build's faults excuse, and which crashes are the change's."""

import pytest

from graphgate import verdict
from graphgate.engine import logs
from graphgate.errors import Misfit
from graphgate.reports import sentences
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.schema import KnownGap
from made_runs import as_oracle, make, probe, steps

ENDED = {"finish_reason": "stop", "completion_tokens": 1}


def text(**fields):
    return probe("text", **ENDED | fields)


def traffic(streamed_texts=("WORD", "WORD")):
    """Two streamed requests, and their copies."""
    made = []
    for index, said in enumerate([*streamed_texts, "WORD", "WORD"]):
        about = {"probe": "traffic", "scene": "traffic-a", "index": index, "case": "a request"}
        about["echo"] = index + 2 if index < 2 else None
        made.append(ProbeReply(**about, **ENDED, prompt_tokens=9, text=said, steps=steps("WORD")))
    return made


def for_a_change(tmp_path, ours, theirs):
    """The verdict with no suite. `base` is healthy on both builds."""
    healthy = text() + traffic()
    both = {"base": healthy, "v": ours}
    folder = make(tmp_path, both, other_build={"base": healthy, "v": theirs})
    manifest = folder.manifest().model_copy(update={"only_the_change": True})
    return sentences.describe(verdict.judge(folder, manifest))


def test_drift_on_main_does_not_excuse_dropped_characters(tmp_path):
    theirs = text(drift=2) + traffic()
    ours = text(drift=2) + traffic(["ORD", "WORD"]) + second_attempt(["ORD", "WORD"])
    result = for_a_change(tmp_path, ours, theirs)
    assert result.verdict == "fail"
    assert result.variants["v"].origin == "brought"
    assert result.variants["v"].lead("fail").kind == "traffic_other_text"


def second_attempt(streamed_texts):
    return [reply.model_copy(update={"attempt": 1}) for reply in traffic(streamed_texts)]


@pytest.mark.parametrize(
    ("our_texts", "expected"),
    [(["ORD", "WORD"], "pass"), (["ORD", "ORD"], "fail"), (["RD", "WORD"], "fail")],
    ids=["the same", "on more requests", "worse"],
)
def test_a_fault_of_main_excuses_only_itself(tmp_path, our_texts, expected):
    theirs = text() + traffic(["ORD", "WORD"]) + second_attempt(["ORD", "WORD"])
    ours = text() + traffic(our_texts) + second_attempt(our_texts)
    assert for_a_change(tmp_path, ours, theirs).verdict == expected


def test_a_fault_that_is_excused_is_not_said_to_be_fixed(tmp_path):
    both = text(drift=2) + traffic()
    result = for_a_change(tmp_path, both, both)
    assert result.verdict == "pass"
    assert result.variants["v"].origin == "inherited"
    assert "The change fixed" not in " ".join(sentences.headline(result, None))


@pytest.mark.parametrize(("tokens", "expected"), [(1, "pass"), (2, "fail")])
def test_mending_main_s_drift_does_not_excuse_another_ending(tmp_path, tokens, expected):
    oracle = as_forced(text())
    ours = {"base": text(completion_tokens=tokens)}
    folder = make(tmp_path, ours, other_build={"base": text(drift=2)}, oracle=oracle)
    assert verdict.judge(folder).verdict == expected


def test_a_fail_of_main_elsewhere_does_not_excuse_new_drift_within_a_known_gap(tmp_path):
    healthy = text() + probe("image")
    ours = {"base": healthy, "v": text() + probe("image", drift=3)}
    theirs = {"base": healthy, "v": text(drift=2) + probe("image")}
    gaps = [KnownGap(reason="It is known", releases=["0.5.23"], nats=3.8)]
    folder = make(tmp_path, ours, other_build=theirs, gaps=gaps, version="0.5.23")
    assert verdict.judge(folder).verdict == "fail"


def as_forced(replies):
    oracle = as_oracle(replies)
    for reply in oracle.probes.replies.values():
        reply.finish_reason = None
    return oracle


def break_server(run, crashed_in):
    broken = VariantFolder.all_in(run)["base"]
    broken.state.error = "the server crashed: KeyError: 'x'"
    broken.state.crashed_in = crashed_in
    broken.save()


def two_builds(tmp_path):
    folder = make(tmp_path, {"base": text()}, other_build={"base": text()})
    theirs = VariantFolder.all_in(folder.against)["base"]
    theirs.state.command = ["serve"]
    theirs.save()
    return folder


@pytest.mark.parametrize(
    ("crashed_in", "expected"),
    [([], "fail"), (["probes"], "fail"), (["largest_image"], "error"), (None, "error")],
    ids=["at its start", "where main did not", "where main never was", "not by its own fault"],
)
def test_a_crash_fails_if_the_other_build_got_past_that_point(tmp_path, crashed_in, expected):
    break_server(folder := two_builds(tmp_path), crashed_in)
    assert verdict.judge(folder).verdict == expected


def test_a_crash_of_both_builds_is_no_verdict(tmp_path):
    folder = two_builds(tmp_path)
    break_server(folder, ["probes"])
    break_server(folder.against, ["probes"])
    assert verdict.judge(folder).verdict == "error"


@pytest.mark.parametrize(("has_raised", "expected"), [(True, "fail"), (False, "error")])
def test_a_request_on_which_only_our_build_raises_fails(tmp_path, has_raised, expected):
    ours = text()
    ours[0] = ours[0].model_copy(update={"error": "HTTP 500: x", "has_raised": has_raised})
    folder = make(tmp_path, {"base": ours}, other_build={"base": text()})
    assert verdict.judge(folder).verdict == expected


@pytest.mark.parametrize(
    ("cause", "ending", "is_crash"),
    [
        ("TypeError: forward() takes 2 arguments", "crashed", True),
        ("ModuleNotFoundError: No module named 'sglang.srt.gone'", "exited with code 1", True),
        ("Fatal Python error: Segmentation fault", "crashed", True),
        ("", "exited with code -11", True),
        ("torch.OutOfMemoryError: CUDA out of memory", "crashed", True),
        ("ModuleNotFoundError: No module named 'sglang_router'", "exited with code 1", False),
        ("Subprocess scheduler_0 crashed with exit code -9", "crashed", False),
        ("", "exited with code -9", False),
        ("OSError: [Errno 98] Address already in use", "crashed", False),
        ("OSError: [Errno 28] No space left on device", "crashed", False),
        ("graphgate_cpu: error: this SGLang has moved or changed x", "exited with code 3", False),
        ("launch_server.py: error: unrecognized arguments: --x", "exited with code 2", False),
        ("EOFError", "crashed", False),
        ("ValueError: port at 30000 is not available in 30 seconds", "crashed", False),
        ("OSError: [Errno 12] Cannot allocate memory", "crashed", False),
        ("OSError: [Errno 122] Disk quota exceeded", "crashed", False),
        ("RuntimeError: can't start new thread", "crashed", False),
        ("ConnectionRefusedError: [Errno 111] Connection refused", "crashed", False),
        ("RuntimeError: Timed out waiting 1800000ms for recv operation", "crashed", False),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'a.json'", "crashed", True),
    ],
)
def test_only_a_fault_of_its_own_code_is_a_crash(cause, ending, is_crash):
    assert logs.is_crash(cause, ending) == is_crash


@pytest.mark.parametrize(
    ("has_main_served", "kind"), [(True, "moved_target"), (False, "server_error")]
)
def test_a_moved_target_is_the_change_s_only_if_the_other_build_served(
    tmp_path, has_main_served, kind
):
    folder = two_builds(tmp_path)
    ours = VariantFolder.all_in(folder)["base"]
    ours.state.error = "the server exited with code 3"
    ours.state.misfit = Misfit("Runner.load", "srt/runner.py", "moved", "")
    ours.save()
    theirs = VariantFolder.all_in(folder.against)["base"]
    theirs.state.resolved = {"tp-size": 1} if has_main_served else {}
    theirs.save()
    result = sentences.describe(verdict.judge(folder))
    assert result.verdict == "error"
    assert result.variants["base"].lead("error").kind == kind
    assert ("moved or renamed `Runner.load` in srt/runner.py" in result.reason) == has_main_served
