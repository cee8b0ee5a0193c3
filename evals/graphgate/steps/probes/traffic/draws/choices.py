"""Requests for several choices."""

import random

from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic.draw import Draw
from graphgate.store.result import Finding, finding


def _greedy(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return ask.with_fields(n=rng.randint(2, 3))


def _rule(reply: ProbeReply, limits: Limits) -> Finding | None:
    asked = reply.fields.get("n", 1)
    given = 1 + len(reply.further_choices)
    if given != asked:
        return finding("fail", "wrong_count_of_choices", case=reply.case, asked=asked, given=given)
    return None


DRAW = Draw("`n`", (_greedy,), rule=_rule, is_seen=lambda reply: bool(reply.further_choices))
