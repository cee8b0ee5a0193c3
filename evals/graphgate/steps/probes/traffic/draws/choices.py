"""Requests for several choices."""

import random
from dataclasses import replace

from graphgate.steps.probes import measures
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.steps.probes.traffic.draws.sampled import sampling
from graphgate.store.result import Finding, finding

_CAP = 8
_GROSS = 5  # in limits


def _greedy(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return replace(ask, max_tokens=_CAP, streams=True).with_fields(n=2)


def _sampled(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    ask = replace(ask, max_tokens=_CAP, streams=False)
    return sampling(rng, sizes, ask, top_k=12).with_fields(n=3)


def _rule(reply: ProbeReply, limits: Limits) -> Finding | None:
    """Fail too few or too many choices, or one that does not answer the first one's prompt."""
    asked = reply.fields.get("n", 1)
    given = len(reply.choices)
    if given != asked:
        return finding("fail", "wrong_count_of_choices", case=reply.case, asked=asked, given=given)
    for choice in reply.further_choices:
        nats = measures.drift(reply.steps, choice.steps)
        limit = max(limits.of(reply, may_hit_the_cache=True), limits.of_one_position(reply))
        if nats and nats > _GROSS * limit:
            return finding(limits.gated("fail"), "choices_drift", case=reply.case, drift=nats)
    return None


DRAW = Draw(
    "`n`",
    (_greedy, _sampled),
    rule=_rule,
    is_seen=lambda reply: bool(reply.further_choices),
    field="n",
)
