"""DeepSeek-V4.1's twin as a GB300 serves the model: DSPARK, both graphs and decoder replay."""

import json
import random
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

pytestmark = pytest.mark.engine

ROUNDING = 1e-4  # nats
PAST_EVERY_LIMIT = 1100  # tokens, from which both indexers and the candidate blocks choose


@pytest.fixture(scope="module")
def real_flags():
    return [
        *("--speculative-algorithm", "DSPARK", "--speculative-dspark-block-size", "5"),
        *("--cuda-graph-backend-decode", "full", "--cuda-graph-bs-decode", "1", "4"),
        *("--cuda-graph-backend-prefill", "breakable"),
        *("--cuda-graph-bs-prefill", "64", "128", "512"),
        "--enable-decoder-swa-bounded-replay",
    ]


def prompt_of(length):
    return random.Random(length).choices(range(20, 100), k=length)


def generate(server, prompt, tokens, *, scored_from=-1, **sampling):
    """Ask for tokens and their log-probabilities. Replay is exact if all of a prompt is scored."""
    body = {
        "input_ids": prompt,
        "sampling_params": {"max_new_tokens": tokens, "ignore_eos": True, "temperature": 0},
        "return_logprob": True,
        "logprob_start_len": scored_from,
    }
    body["sampling_params"].update(sampling)
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{server.url}/generate", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=300) as response:
        return json.load(response)


def logprobs(reply, part="output"):
    return [logprob for logprob, *_ in reply["meta_info"][f"{part}_token_logprobs"]]


def by_prefill(server, prompt, reply):
    """Return the log-probabilities of a reply's tokens when they are part of the prompt."""
    echo = generate(server, prompt + reply["output_ids"], 1, scored_from=0)
    return logprobs(echo, "input")[len(prompt) :]


@pytest.mark.parametrize("length", [50, PAST_EVERY_LIMIT])
def test_verified_drafts_are_as_likely_as_a_prefill_finds_them(real_server, length):
    prompt = prompt_of(length)
    reply = generate(real_server, prompt, 16, scored_from=0)
    assert logprobs(reply) == pytest.approx(by_prefill(real_server, prompt, reply), abs=ROUNDING)
    assert any(reply["meta_info"]["spec_correct_drafts_histogram"][1:])


def test_a_padded_batch_accepts_the_drafts_that_each_request_does_alone(real_server):
    def accepted(length):
        reply = generate(real_server, prompt_of(length), 16)
        return reply["output_ids"], reply["meta_info"]["spec_correct_drafts_histogram"]

    lengths = [40, 41, 42]
    with ThreadPoolExecutor(len(lengths)) as pool:
        together = list(pool.map(accepted, lengths))
    assert together == [accepted(length) for length in lengths]


def test_sampled_drafts_are_as_likely_as_a_prefill_finds_them(real_server):
    prompt = prompt_of(45)
    reply = generate(real_server, prompt, 16, temperature=1, top_p=0.95)
    assert logprobs(reply) == pytest.approx(by_prefill(real_server, prompt, reply), abs=ROUNDING)


def test_a_tail_graph_is_exact_on_prompts_within_the_window(real_server):
    """Together they take the largest prefill graph, which leaves its tail to another graph."""
    prompts = [prompt_of(128), prompt_of(128)[::-1]]
    together = generate(real_server, prompts, 1)
    for prompt, reply in zip(prompts, together, strict=True):
        expected = by_prefill(real_server, prompt, reply)
        assert logprobs(reply) == pytest.approx(expected, abs=ROUNDING)


def test_every_graph_is_captured(real_server):
    """SGLang goes on without these two, and gives the same answers."""
    generate(real_server, prompt_of(40), 16)
    log = real_server.log_file.read_text()
    assert "Decoder tail graph: captured" in log
    assert "CaptureError" not in log
