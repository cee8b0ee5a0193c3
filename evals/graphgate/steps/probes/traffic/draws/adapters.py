"""Requests to the server's LoRA adapters."""

import random
from dataclasses import replace

from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic.draw import Draw


def _any_adapter(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return replace(ask, adapter=rng.choice(sizes.adapters))


DRAW = Draw(
    "LoRA adapters",
    (_any_adapter,) * 6,
    applies=lambda sizes: bool(sizes.adapters),
    share_of_others=0.4,
    is_seen=lambda reply: bool(reply.adapter),
)
