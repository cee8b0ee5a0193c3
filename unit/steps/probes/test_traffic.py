"""Generated requests: what they cover, and what comes of a server that mishandles one."""

import itertools
import json
import subprocess
from dataclasses import replace

import pytest

from graphgate.common.drawing import Clip, Picture
from graphgate.errors import ServerError
from graphgate.reports import wording
from graphgate.steps.probes import copies, measures
from graphgate.steps.probes.explain import shrink
from graphgate.steps.probes.judge import pairs
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.sizes import Layout, Sizes
from graphgate.steps.probes.traffic import generate
from support import scripted

SIZES = Sizes(
    plain=90,
    image=66,
    chunk=512,
    window=128,
    ranks=2,
    context=4096,
    page=16,
    buckets=(32, 256),
    has_video=True,
    layout=Layout(86, 84, 20),
    requests=100,
)


def asks(sizes=SIZES):
    return [ask for scene in generate.scenes(sizes) for ask in copies.without_copies(scene)]


def keys(sizes):
    return {scene.key for scene in generate.scenes(sizes)}


def test_the_default_has_every_kind_of_request():
    made = asks()
    parts = [part for ask in made for part in ask.parts]
    pictures = [part for part in parts if isinstance(part, Picture)]
    assert {len(ask.shown) for ask in made} >= {0, 1, 2, 3}
    assert len({picture.saved_as for picture in pictures}) > 5
    assert any(max(picture.size) > 10 * min(picture.size) for picture in pictures)
    assert any(picture.patch is not None for picture in pictures)
    assert any(isinstance(part, Clip) for part in parts)
    for field in ("after", "like", "gives_up"):
        assert any(getattr(ask, field) is not None for ask in made), field
    for field in ("streams", "has_logprobs", "delay", "max_tokens", "rank"):
        assert len({getattr(ask, field) for ask in made}) > 1, field


def test_each_end_falls_before_on_and_after_each_kind_of_edge():
    places = {"that ends": 0, "image starts": 84, "image ends": 20, "leaves a cached": 86}
    for kind, period in (("chunk", 512), ("page", 16), ("window", 128), ("bucket", 256)):
        for words, to_the_end in places.items():
            aimed = [ask for ask in asks() if words in ask.case and f"{kind} edge" in ask.case]
            assert {(ask.length - to_the_end + 1) % period for ask in aimed} == {0, 1, 2}


@pytest.mark.parametrize(("change", "count"), [({}, 2), ({"chunk": 0}, 0), ({"context": 700}, 0)])
def test_a_prompt_is_chunked_after_a_cache_hit_if_the_server_can_do_that(change, count):
    made = asks(replace(SIZES, **change))
    aimed = [pair for pair in itertools.pairwise(made) if "after a cache hit" in pair[1].case]
    assert len(aimed) == count
    for (cached, longer), to_the_end in zip(aimed, (0, 20), strict=False):
        hit = cached.length - SIZES.layout.filler_end
        assert cached.parts[:2] == longer.parts[:2]
        assert hit % SIZES.page == 0
        assert longer.length - to_the_end == hit + SIZES.chunk + 1


def test_a_seed_fixes_the_requests_and_a_flag_changes_only_those_aimed_at_it():
    assert keys(SIZES) == keys(replace(SIZES))
    assert keys(SIZES).isdisjoint(keys(replace(SIZES, seed=1)))
    assert len(keys(replace(SIZES, chunk=400)) - keys(SIZES)) == 3
    assert keys(SIZES) < keys(replace(SIZES, requests=300))


@pytest.mark.parametrize("seed", range(20))
def test_every_conversation_is_valid(seed):
    for scene in generate.scenes(replace(SIZES, seed=seed, image=66 * (seed % 4 > 0))):
        assert scene.has_images <= (seed % 4 > 0)
        wave_of = {index: n for n, wave in enumerate(scene.waves()) for index in wave}
        for index, ask in enumerate(scene.asks):
            if ask.after is not None:
                assert wave_of[ask.after] < wave_of[index]
                assert scene.asks[ask.after].gives_up is None
            if ask.echo is not None:
                copy = scene.asks[ask.echo]
                assert (copy.parts, copy.cache, copy.wave) == (ask.parts, None, None)


@pytest.mark.parametrize(
    ("text", "tokens", "lead"), [("a", 2, 0.5), ("a c", 5, 0.5), ("a z", 5, 4.0), ("a b", 5, 0)]
)
def test_a_reply_without_logprobs_is_given_the_benefit_of_the_doubt(text, tokens, lead):
    steps = [("a", {"a": -0.1}), (" b", {" b": -1.0, " c": -1.5, " d": -5.0})]
    assert measures.least_lead(steps, text, tokens) == lead


@pytest.mark.parametrize(
    ("said", "drift"), [(["a", "b"], 0), (["junk"], 2), (["a"], 1), ([], 1), (["a", "b", "c"], 1)]
)
def test_another_choice_among_the_same_logprobs_counts_as_drift(said, drift):
    def reply(tokens):
        steps = [(t, {t: -20.0} | {t.replace("junk", "a"): 0, "x": -2, "y": -4}) for t in tokens]
        about = {"probe": "traffic", "scene": "s", "index": 0, "case": ""}
        return ProbeReply(**about, steps=steps, text=" ".join(tokens), completion_tokens=len(steps))

    assert pairs.drift_from_copy(reply(said), reply(["a", "b"])) >= drift
    assert bool(pairs.drift_from_copy(reply(said), reply(["a", "b"]))) == bool(drift)


def alone(project, args=None, **script):
    project.suite({"base": scripted(args, **script)}, probes=["traffic"])
    return project.run().variants["base"]


def kinds(check):
    return {found.kind: found.verdict for found in check.findings}


@pytest.mark.slow
def test_a_fault_on_a_cache_hit_is_replayed_shrunk_and_repeated_by_its_script(project):
    variant = alone(project, fault="odd-hit")
    probe = variant.probes["traffic"]
    assert variant.verdict == "fail"
    assert "unlike the same request sent alone and cold" in variant.reason
    (shrunk,) = (found.facts["requests"] for found in probe.findings if "shrunk" in found.kind)
    assert ["sharing the prefix cache" in words for words in shrunk] == [True, True]
    assert "streamed" not in str(shrunk)
    assert len(probe.requests) == 4
    with project.serving(fault="odd-hit") as (url, _):
        command = f"export URL={url}; {wording.curl_command(probe)}"
        sent = subprocess.run(command, shell=True, cwd=project.out, capture_output=True, check=True)
    said = [
        json.loads(line)["choices"][0]["message"]["content"] for line in sent.stdout.splitlines()
    ]
    assert [text == "garbage" for text in said] == [False, True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "verdict", "kind"),
    [
        ({"fault": "stream-drops"}, "fail", "traffic_other_text"),
        ({"fault": "odd-once"}, "warn", "traffic_once"),
        ({"fault": "coarse-hash"}, "warn", "traffic_patch_unseen"),
        ({"most_images": 1}, "warn", "traffic_never_answered"),
        ({"holds_back": True}, "pass", "traffic_held"),
        ({"text_only": True}, "pass", "traffic_held"),
    ],
)
def test_with_no_other_side(project, script, verdict, kind):
    """These rest on how the requests are sent. test_traffic_rules.py has the other outcomes."""
    probe = alone(project, **script).probes["traffic"]
    assert (probe.verdict, kinds(probe)[kind]) == (verdict, verdict)


@pytest.mark.slow
def test_too_long_is_no_excuse_where_the_baseline_has_no_more_room(project):
    refusing = scripted(fault="odd-refusal", refusal="The prompt is too long")
    project.suite({"base": scripted(), "v": refusing}, probes=["traffic"])
    probe = project.run().variants["v"].probes["traffic"]
    assert kinds(probe)["traffic_refused"] == "fail"
    assert len(probe.requests) == 1


@pytest.mark.slow
def test_a_crash_stands_through_a_resume_in_which_it_does_not_come_again(project):
    assert kinds(alone(project, fault="odd-crash").probes["traffic"]) == {"traffic_crash": "fail"}
    project.write("mended", "")
    resumed = project.run(resume=True).variants["base"].probes["traffic"]
    assert kinds(resumed) == {
        "traffic_crash": "fail",
        "traffic_held": "pass",
        "settings_unsent": "note",
    }


@pytest.mark.slow
def test_a_run_with_fewer_probes_resumes_under_all_and_asks_the_rest(project):
    project.suite({"base": scripted(text_only=True)}, probes=["text"], traffic={"requests": 5})
    project.run()
    resumed = project.run(resume=True, overrides=["probes=all"])
    assert resumed.verdict == "pass"
    assert resumed.variants["base"].probes["traffic"].asked


@pytest.mark.slow
def test_a_known_gap_keeps_requests_from_being_cancelled(project):
    gap = {"reason": "It crashes", "releases": ["0.5.23"], "prompts": "cancelled"}
    project.suite({"base": scripted() | {"known_gaps": [gap]}}, probes=["traffic"])
    findings = project.run().variants["base"].probes["traffic"].findings
    assert [one.verdict for one in findings if one.kind == "none_cancelled"] == ["warn"]
    assert not any("rid" in event["body"] for event in project.events("chat"))


@pytest.mark.slow
def test_a_fixed_probe_that_fails_in_a_batch_is_shrunk_like_generated_traffic(project):
    project.suite({"base": scripted(fault="mixed-batch")}, probes=["concurrent"])
    variant = project.run().variants["base"]
    probe = variant.probes["concurrent"]
    assert variant.verdict == "fail"
    least = variant.reason.partition("The least that still goes wrong is ")[2].rstrip(".")
    assert sorted(least.split(", followed by ")) == [
        "a request of text (sent with others)",
        "a request with a 56x56 PNG (sent with others)",
    ]
    with project.serving(fault="mixed-batch") as (url, _):
        command = f"export URL={url}; {wording.curl_command(probe)}"
        sent = subprocess.check_output(command, shell=True, cwd=project.out, text=True)
    assert sent.count("chat.completion") == 4


@pytest.mark.slow
def test_a_fail_stands_if_the_server_dies_while_it_is_shrunk(project, monkeypatch):
    async def die(*_):
        raise ServerError("it was killed")

    monkeypatch.setattr(shrink, "shrink", die)
    project.suite({"base": scripted(fault="mixed-batch")}, probes=["concurrent"])
    assert project.run().verdict == "fail"
