"""Writes a reply token by token under a request's generation settings, as SGLang does.

The model prefers one word at each step. Each other id is a letter, which only a bias brings out.
"""

import math
import random
import re

LETTERS = range(67, 90)
WORD_ID = 1000
END_ID = 1


def is_steered(body):
    """Whether a request leaves the model no say, by a bias or by a text that it must write."""
    has_bias = any(int(token) in LETTERS for token in body.get("logit_bias", {}))
    has_stop = "stop" in body or "stop_regex" in body
    has_length = "min_tokens" in body or ("ignore_eos" in body and "logit_bias" in body)
    return has_bias or has_stop or has_length


def choices(body):
    """All of a request's choices. Each has a seed of its own."""
    made = []
    for index in range(body.get("n", 1)):
        rng = random.Random(f"{body.get('seed')} {index}")
        made.append(_choice(body, rng) | {"index": index})
    return made


def _choice(body, rng):
    ids = []
    positions = []
    text = ""
    finish = None
    stop_ids = {END_ID, *body.get("stop_token_ids", ())}
    while not finish:
        logprobs = _logprobs(body, ids, stop_ids)
        token = _draw(body, logprobs, rng)
        ids.append(token)
        listed = [_entry(other, logprobs) for other in list(logprobs)[:5]]
        positions.append(_entry(token, logprobs) | {"top_logprobs": listed})
        stop = _stop_in(text + _spelt(token), body)
        if stop:
            finish = "stop"
            text = stop.string[: stop.end() if body.get("no_stop_trim") else stop.start()]
        elif token in stop_ids and not body.get("ignore_eos"):
            finish = "stop"
            text += _spelt(token) if body.get("no_stop_trim") else ""
        else:
            text += _spelt(token)
            finish = "length" if len(ids) == body["max_tokens"] else None
    return {
        "message": {"role": "assistant", "content": text, "reasoning_content": None},
        "finish_reason": finish,
        "logprobs": {"content": positions},
        "response_token_ids": ids if body.get("return_token_ids") else None,
    }


def _logprobs(body, ids, stop_ids):
    """The log-probability of each token that may come next, the likeliest first."""
    if "regex" in body:
        rest = body["regex"][len(ids) :]
        return {ord(rest[0]) + 2 * WORD_ID if rest else END_ID: 0.0}
    rng = random.Random(str(ids[-1:]))
    logits = {token: rng.uniform(1, 3) for token in (END_ID, *LETTERS)} | {WORD_ID: 7}
    for token in set(ids):
        logits[token] -= body.get("frequency_penalty", 0) * ids.count(token)
        logits[token] -= body.get("presence_penalty", 0)
        factor = body.get("repetition_penalty", 1)
        logits[token] *= factor if logits[token] < 0 else 1 / factor
    for token, bias in body.get("logit_bias", {}).items():
        logits[int(token)] += bias
    if len(ids) < body.get("min_tokens", 0):
        logits = {token: logit for token, logit in logits.items() if token not in stop_ids}
    temperature = body.get("temperature") or 1
    total = math.log(sum(math.exp(logit / temperature) for logit in logits.values()))
    by_chance = sorted(logits, key=logits.get, reverse=True)
    return {token: logits[token] / temperature - total for token in by_chance}


def _draw(body, logprobs, rng):
    if not body.get("temperature"):
        return next(iter(logprobs))
    least = body.get("min_p", 0) * math.exp(max(logprobs.values()))
    weights = {}
    for token, logprob in logprobs.items():
        is_full = len(weights) == body.get("top_k") or sum(weights.values()) > body.get("top_p", 1)
        if is_full or math.exp(logprob) < least:
            break
        weights[token] = math.exp(logprob)
    return rng.choices(list(weights), list(weights.values()))[0]


def _stop_in(text, body):
    stops = body.get("stop", [])
    patterns = [re.escape(stop) for stop in ([stops] if isinstance(stops, str) else stops)]
    if "stop_regex" in body:
        patterns.append(body["stop_regex"])
    return re.search("|".join(patterns), text) if patterns else None


def _entry(token, logprobs):
    return {"token": _spelt(token), "logprob": logprobs[token]}


def _spelt(token):
    if token in LETTERS:
        return chr(token + 30)
    return {END_ID: "<end>", WORD_ID: " word"}.get(token) or chr(token - 2 * WORD_ID)
