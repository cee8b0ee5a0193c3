"""The requests that only some models need: with thinking on, and long enough for an indexer."""

import json

import pytest

from graphgate.steps.probes.asking import model_facts
from support import scripted

TEMPLATE = "{% if enable_thinking and reasoning_effort in ['low', 'high'] %}<think>{% endif %}"
V41 = {"index_topk": 512, "compress_ratios": [0, 2, 1]}
CANDIDATES = {"candidate_source_layer_id": 2, "candidate_block_size": 8}


@pytest.mark.parametrize(
    ("config", "length"),
    [
        ({}, 0),
        ({"index_topk": 512, "compress_ratios": [0, 0]}, 0),
        ({"index_topk": 2048}, 2560),
        ({"index_topk": 512, "compress_ratios": [4, 128]}, 2560),
        ({"text_config": V41}, 1280),
        (V41 | CANDIDATES | {"candidate_topk_blocks": 80}, 1280),
        (V41 | CANDIDATES | {"candidate_topk_blocks": 2048}, 20_480),
    ],
)
def test_a_long_prompt_outgrows_every_indexer_of_the_config(config, length):
    assert model_facts.indexed_length(config) == length


def run(project, variants, probes, **keys):
    """Run a model that has two efforts of thinking, and an indexer of 512 rows."""
    project.write("model/config.json", json.dumps({"model_type": "llama", "index_topk": 512}))
    project.write("model/chat_template.jinja", TEMPLATE)
    project.suite(variants, probes=probes, model="model", **keys)
    return project.run().variants


def kinds(check):
    return [finding.kind for finding in check.findings]


@pytest.mark.slow
def test_each_effort_is_asked_for_a_few_tokens_and_one_that_is_lost_fails(project):
    parser = {"reasoning-parser": "auto"}
    variants = {
        "base": scripted(parser, reasoning_parser=True),
        "unparsed": scripted(),
        "deaf": scripted(parser, reasoning_parser=True, ignores_effort="low"),
        "broken-parser": scripted(parser),
    }
    judged = run(project, variants, ["text", "thinking"], drift_tolerance="warn")
    assert judged["base"].probes["thinking"].verdict == "pass"
    assert judged["unparsed"].probes["thinking"].verdict == "pass"
    assert judged["deaf"].verdict == "fail"
    assert (
        "same prompt with the default effort of thinking and with the low" in judged["deaf"].reason
    )
    assert kinds(judged["broken-parser"].probes["thinking"]) == [
        "thoughts_not_split",
        "other_thoughts",
    ]
    bodies = [event["body"] for event in project.events("chat") if "cache_salt" in event["body"]]
    thinking = [body for body in bodies if body["chat_template_kwargs"]["thinking"]]
    assert {body.get("reasoning_effort") for body in thinking} == {None, "low", "high"}
    assert {body["max_tokens"] for body in thinking} == {8}


@pytest.mark.slow
def test_random_weights_are_given_their_answers_back_as_tokens(project):
    variants = {
        "base": scripted(),
        "indexer": scripted(decode_drift=1, decode_drift_from=600),
        "mute": scripted(no_ids=True, never_thinks=True),
    }
    judged = run(project, variants, ["decode", "thinking", "long-prompt"], known_answers=False)
    assert judged["base"].probes["decode"].verdict == "pass"
    assert judged["indexer"].probes["decode"].verdict == "fail"
    assert judged["indexer"].probes["decode"].drift == [0] * 6 + [1] * 6
    assert kinds(judged["mute"].probes["decode"]) == ["no_token_ids"]
    assert judged["mute"].probes["thinking"].first("error").kind == "thinking_unseen"
    lines = (project.out / "variants/base/probes.jsonl").read_text().splitlines()
    long_prompts = [reply for reply in map(json.loads, lines) if reply["probe"] == "long-prompt"]
    assert [reply["prompt_tokens"] for reply in long_prompts[2:]] == [640, 641]
