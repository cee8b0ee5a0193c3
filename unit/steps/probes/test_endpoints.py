"""The `endpoints` probe: what is read from a reply, and how replies are judged."""

import json

import pytest

from graphgate.engine.description import Description
from graphgate.engine.endpoints import anthropic, leaves, responses, tokens
from graphgate.engine.endpoints.endpoint import Question
from graphgate.engine.endpoints.exchange import Exchange, Reading
from graphgate.engine.endpoints.table import CHAT
from graphgate.reports import sentences
from graphgate.steps.probes.endpoints import catalogue, requests
from graphgate.steps.probes.endpoints.requests import Request
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict import judge
from made_runs import make

SAID = {"prompt_tokens": 9, "text": "the card", "logprobs": [-0.5], "top_logprobs": [[-0.5, -2.0]]}
WHOLE = {"usage.total_tokens": 10}


def reply(index, case, exchange, echo=None):
    return ProbeReply(
        probe="endpoints", scene="endpoints-a", index=index, case=case, echo=echo, exchange=exchange
    )


def scene(values=WHOLE, status=200, chat=None, **unlike):
    """A chat reply, the same streamed, and one of another endpoint, which may be unlike them."""
    of_chat = Exchange(path=CHAT.path, status=200, reading=Reading(**SAID | (chat or {})))
    other = Exchange(path="/v1/messages", status=status or 200, leaves=values)
    if status == 200:
        other.reading = Reading(**SAID | unlike)
    return [
        reply(0, catalogue.PLAIN, of_chat),
        reply(1, "streamed", of_chat, echo=0),
        reply(2, "through another", other, echo=0),
    ]


def outcome(tmp_path, ours, theirs=None):
    """Judge as with no suite, where a fault that the other build has too only warns."""
    other_build = theirs and {"base": theirs}
    folder = make(tmp_path, {"base": ours}, other_build=other_build, drift_tolerance=0.001)
    manifest = folder.manifest().model_copy(update={"only_the_change": bool(theirs)})
    result = sentences.describe(judge(folder, manifest))
    check = result.variants["base"].probes["endpoints"]
    lead = check.first(check.verdict)
    return check.verdict, lead and lead.kind


def test_replies_that_agree_pass(tmp_path):
    verdict, _ = outcome(tmp_path, scene(logprobs=[-0.50001], top_logprobs=None), scene())
    assert verdict == "pass"


@pytest.mark.parametrize(
    "unlike",
    [{"prompt_tokens": 10}, {"text": "the card "}, {"logprobs": [-0.51]}, {"logprobs": []}],
)
def test_a_reply_that_disagrees_with_the_chat_fails_with_no_other_side(tmp_path, unlike):
    assert outcome(tmp_path, scene(**unlike)) == ("fail", "endpoints_disagree")


@pytest.mark.parametrize(
    ("unlike", "verdict"), [({"text": "a card"}, "pass"), ({"prompt_tokens": 10}, "fail")]
)
def test_a_tie_excuses_another_text_but_not_another_prompt(tmp_path, unlike, verdict):
    tied = scene(chat={"top_logprobs": [[-0.5, -0.50001]]}, **unlike)
    assert outcome(tmp_path, tied)[0] == verdict


def test_a_reply_cannot_excuse_itself_by_a_tie_of_its_own(tmp_path):
    faulty = scene(top_logprobs=[[-0.7, -0.7]], text="garbage")
    assert outcome(tmp_path, faulty, scene())[0] == "fail"


def test_a_disagreement_that_the_other_build_has_too_only_warns(tmp_path):
    assert outcome(tmp_path, scene(text="x"), scene(text="x")) == ("warn", "fails_alike")


def test_a_fault_of_the_other_build_excuses_no_other(tmp_path):
    assert outcome(tmp_path, scene(text="y"), scene(text="x"))[0] == "fail"


def test_mending_a_disagreement_does_not_fail(tmp_path):
    assert outcome(tmp_path, scene(), scene(text="x"))[0] == "pass"


def test_a_reply_that_cannot_be_read_fails(tmp_path):
    assert outcome(tmp_path, scene(status=None)) == ("fail", "endpoint_unreadable")


def test_a_refusal_by_itself_warns(tmp_path):
    assert outcome(tmp_path, scene(status=400)) == ("warn", "endpoint_refuses")


def test_with_nothing_compared_there_is_no_verdict(tmp_path):
    assert outcome(tmp_path, scene()[:1]) == ("error", "no_endpoint_compared")


@pytest.mark.parametrize(
    ("ours", "kind"),
    [
        (scene({"usage.total_tokens": 9}), "endpoint_changed"),
        (scene({}), "endpoint_changed"),
        (scene(status=500), "endpoint_changed"),
        (scene()[:2], "endpoint_lost"),
    ],
)
def test_a_reply_unlike_the_other_builds_fails(tmp_path, ours, kind):
    assert outcome(tmp_path, ours, scene()) == ("fail", kind)


def test_a_new_key_in_a_reply_is_no_difference(tmp_path):
    assert outcome(tmp_path, scene(WHOLE | {"usage.new": 1}), scene())[0] == "pass"


def test_ids_and_times_are_no_part_of_a_reply():
    whole = {"id": "fc_21ddb3e5", "created": 5, "other_queue": 0.2, "n": None, "scores": [0.5]}
    assert leaves.of_reply(whole) == {"id": "fc_<id>", "scores.length": 1, "scores.0": 0.5}


def test_a_stream_is_the_same_however_it_is_cut():
    def cut(*pieces):
        events = [{"type": "piece", "delta": piece} for piece in pieces]
        return leaves.of_stream([*events, {"type": "done", "text": "ab"}], ["delta"])

    assert cut("a", "b") == cut("ab")


def test_a_stream_that_ends_early_cannot_be_read():
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 3, "output_tokens": 0}}}
    raw = f"data: {json.dumps(start)}\n\n".encode()
    assert anthropic.MESSAGES.exchange({"stream": True}, 200, raw).outcome == "a broken reply"


def question(name, release="1.0.1"):
    chat = {"max_tokens": 3} | catalogue.with_the_image(catalogue.conversations()[name])
    return Question(chat, Reading(prompt_ids=[1], output_ids=[2]), release)


@pytest.mark.parametrize("name", ["an image", "tools and a result"])
def test_an_endpoint_is_not_asked_what_it_has_no_words_for(name):
    assert tokens.GENERATE.body_for(question(name)) is None


@pytest.mark.parametrize(("release", "cap"), [("0.5.23", 5), ("1.0.1", 3)])
def test_older_releases_get_the_two_tokens_that_they_withhold(release, cap):
    body = responses.RESPONSES.body_for(question(catalogue.PLAIN, release))
    assert body["max_output_tokens"] == cap


def test_only_a_switch_that_adds_to_a_reply_must_leave_the_answer_alone():
    first = Request("plain", CHAT, {"logprobs": True})
    settings = {"logprobs": [False], "stream": [True], "return_x": [True], "ignore_eos": [True]}
    switched = requests.switched(first, Description(settings=settings))
    assert [request.like for request in switched] == [first, None]


def test_a_request_that_an_interrupted_run_never_sent_is_not_lost(tmp_path):
    folder = make(tmp_path, {"base": scene()[:1]}, other_build={"base": scene()})
    variant = VariantFolder.all_in(folder)["base"]
    variant.state.done = []
    variant.save()
    assert judge(folder).verdict == "error"
