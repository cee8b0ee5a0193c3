"""SGLang's own endpoints, which take or give tokens: generating, scoring and tokenizing."""

import math
from typing import Any

from graphgate.engine.endpoints.endpoint import Endpoint, Question
from graphgate.engine.endpoints.exchange import Reading
from graphgate.engine.replies import Body


def is_plain(question: Question) -> bool:
    """Say whether a prompt's tokens are all there is to it, and no parser split its reply."""
    answer = question.answer
    has_tokens = bool(answer.prompt_ids and answer.output_ids)
    return has_tokens and not (question.has_images or answer.thoughts)


def _ask_to_generate(question: Question) -> Body | None:
    if not is_plain(question):
        return None
    body = question.fields("cache_salt", return_logprob="logprobs", top_logprobs_num="top_logprobs")
    body["input_ids"] = question.answer.prompt_ids
    body["sampling_params"] = question.fields("temperature", "stop", max_new_tokens="max_tokens")
    return body


def _read_generated(reply: Any) -> Reading:
    about = reply["meta_info"]
    reading = _of_logprobs(about["output_token_logprobs"], about["output_top_logprobs"])
    reading.prompt_tokens = about["prompt_tokens"]
    reading.text = reply["text"]
    reading.output_ids = reply["output_ids"]
    reading.ending = about["finish_reason"]["type"]
    reading.completion_tokens = about["completion_tokens"]
    return reading


def _read_generated_stream(events: list[Any]) -> Reading:
    """Read the last event, which has all. Under a flag, each has only what is new."""
    reading = _read_generated(events[-1])
    if len(events[-1]["output_ids"]) == reading.completion_tokens:
        return reading
    reading.text = "".join(event["text"] for event in events)
    return reading.model_copy(update=dict.fromkeys(("output_ids", "logprobs", "top_logprobs")))


def _of_logprobs(chosen: list[Any], tops: list[Any]) -> Reading:
    """Read SGLang's lists, in which a token is its log-probability, its id and its text."""
    top_logprobs = []
    for top in tops:
        top_logprobs.append([token[0] for token in top])
    return Reading(logprobs=[token[0] for token in chosen], top_logprobs=top_logprobs)


def _ask_of_vertex(question: Question) -> Body | None:
    body = _ask_to_generate(question)
    if not body:
        return None
    return {"instances": [{"input_ids": body.pop("input_ids")}], "parameters": body}


def _ask_how_likely(question: Question) -> Body | None:
    """Make the reply a part of the prompt, and ask for the log-probabilities of that part."""
    body = _ask_to_generate(question)
    if not body:
        return None
    body["logprob_start_len"] = len(body["input_ids"]) - 1
    body["input_ids"] = body["input_ids"] + question.answer.output_ids
    body["sampling_params"]["max_new_tokens"] = 1
    return body


def _read_how_likely(reply: Any) -> Reading:
    """Read the prompt's log-probabilities, of which the first is always null."""
    chosen = reply["meta_info"]["input_token_logprobs"][1:]
    reading = _of_logprobs(chosen, reply["meta_info"]["input_top_logprobs"][1:])
    reading.output_ids = [token[1] for token in chosen]
    return reading


def _ask_to_score(question: Question) -> Body | None:
    """Make an item of each beginning of the reply, and a label of each of its tokens."""
    prompt_ids = question.answer.prompt_ids
    output_ids = question.answer.output_ids
    if not (prompt_ids and output_ids and is_plain(question)):
        return None
    items = [prompt_ids[-1:] + output_ids[:count] for count in range(len(output_ids))]
    return {"query": prompt_ids[:-1], "items": items, "label_token_ids": sorted(set(output_ids))}


def _read_scores(reply: Any) -> Reading:
    """Read each item's likeliest label, which is the token that a greedy reply went on with."""
    return Reading(logprobs=[math.log(max(row)) for row in reply["scores"]])


def _ask_to_tokenize(question: Question) -> Body | None:
    if question.has_images:  # it counts an image as one token
        return None
    return question.fields("model", "messages", "tools")


def _read_tokens(reply: Any) -> Reading:
    if isinstance(reply["count"], list):  # of several prompts
        return Reading()
    return Reading(prompt_tokens=reply["count"], prompt_ids=reply["tokens"])


def _ask_to_detokenize(question: Question) -> Body | None:
    if not is_plain(question):
        return None
    return {"tokens": [question.answer.output_ids]}


GENERATE = Endpoint(
    "/generate",
    ask=_ask_to_generate,
    read=_read_generated,
    follows=("stop",),
    read_stream=_read_generated_stream,
    pieces=("text", "output_ids", "output_token_logprobs", "output_top_logprobs"),
)
VERTEX = Endpoint(
    "/vertex_generate", _ask_of_vertex, lambda reply: _read_generated(reply["predictions"][0])
)
PROMPT_LOGPROBS = Endpoint(
    "/generate",
    ask=_ask_how_likely,
    read=_read_how_likely,
    use="with the reply in the prompt",
    reads_the_prompt=True,
)
# SGLang 0.5.23 refuses a label that is one of the tokenizer's added tokens.
SCORE = Endpoint("/v1/score", _ask_to_score, _read_scores, reads_the_prompt=True, may_refuse=True)
TOKENIZE = Endpoint(
    "/v1/tokenize", _ask_to_tokenize, _read_tokens, follows=("tools",), lacks_added_bos=True
)
DETOKENIZE = Endpoint(
    "/v1/detokenize", _ask_to_detokenize, lambda reply: Reading(text=reply["text"][0])
)
