"""Requests that would stop at once, but for their `min_tokens` or `ignore_eos`."""

import random
from dataclasses import replace

from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import steering
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.store.result import Finding, finding


def _eager_for_a_stop_token(rng: random.Random, ask: Ask) -> Ask:
    token = rng.choice(steering.PLAIN_TOKENS)
    return steering.always_saying(token, ask).with_fields(stop_token_ids=[token])


def _eager_to_end(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Make a request choose the model's own last token, or a stop token if that is unknown."""
    if sizes.end_token is None:
        return _eager_for_a_stop_token(rng, ask)
    return steering.always_saying(sizes.end_token, ask)


def _to_its_cap(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return _eager_to_end(rng, sizes, ask).with_fields(min_tokens=ask.max_tokens)


def _a_few_tokens(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    fewest = rng.randint(2, ask.max_tokens - 2)
    return _eager_for_a_stop_token(rng, ask).with_fields(min_tokens=fewest)


def _past_its_end(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    ask = _eager_to_end(rng, sizes, replace(ask, streams=False))
    return ask.with_fields(ignore_eos=True, skip_special_tokens=True)


def _rule_of_min_tokens(reply: ProbeReply, limits: Limits) -> Finding | None:
    """Fail a reply that ends before its `min_tokens`, or that may not end once it has as many."""
    fewest = reply.fields.get("min_tokens", 0)
    count = reply.completion_tokens
    is_eager = steering.forced_token(reply.fields) in reply.fields.get("stop_token_ids", ())
    if count < fewest or (fewest and is_eager and count > fewest + 1):
        return finding("fail", "wrong_length", case=reply.case, count=count, fewest=fewest)
    return None


def _rule_of_ignore_eos(reply: ProbeReply, limits: Limits) -> Finding | None:
    is_eager = steering.forced_token(reply.fields) is not None
    if reply.fields.get("ignore_eos") and is_eager and reply.completion_tokens != reply.cap:
        return finding("fail", "eos_not_ignored", case=reply.case, count=reply.completion_tokens)
    return None


MIN_TOKENS = Draw(
    "`min_tokens`", (_to_its_cap, _a_few_tokens), rule=_rule_of_min_tokens, field="min_tokens"
)
IGNORE_EOS = Draw("`ignore_eos`", (_past_its_end,), rule=_rule_of_ignore_eos, field="ignore_eos")
