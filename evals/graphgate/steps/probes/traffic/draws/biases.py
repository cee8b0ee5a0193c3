"""Requests with a `logit_bias`. Most other draws have one too, to steer their replies."""

import random
from dataclasses import replace

from graphgate.engine.replies import WITH_TOKEN_IDS
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import steering
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.store.result import Finding, finding

_BANNED = 12  # tokens


def _forcing(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    ask = replace(ask, streams=False).with_fields(**WITH_TOKEN_IDS)
    return steering.always_saying(rng.choice(steering.PLAIN_TOKENS), ask)


def _banning(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Favour some tokens, and ban others."""
    ask = steering.among_plain_tokens(rng, sizes, ask)
    banned = map(str, rng.sample(steering.PLAIN_TOKENS, _BANNED))
    biases = ask.fields["logit_bias"] | dict.fromkeys(banned, -steering.IRRESISTIBLE)
    return ask.with_fields(logit_bias=biases)


def _is_forced(reply: ProbeReply) -> bool:
    return steering.forced_token(reply.fields) is not None and bool(reply.output_ids)


def _rule(reply: ProbeReply, limits: Limits) -> Finding | None:
    token = steering.forced_token(reply.fields)
    if _is_forced(reply) and set(reply.output_ids) != {token}:
        return finding("fail", "bias_ignored", case=reply.case, token=token, said=reply.output_ids)
    return None


DRAW = Draw(
    "`logit_bias`", (_forcing, _banning), rule=_rule, is_seen=_is_forced, field="logit_bias"
)
