"""Requests with a system message."""

import random
from dataclasses import replace

from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import parts
from graphgate.steps.probes.traffic.draw import Draw


def _first(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    system = {"role": "system", "content": f"Be brief.{parts.filler(rng, 10)}"}
    ask = replace(ask, for_oracle=ask.for_oracle and sizes.chat.is_plain_twin)
    return ask.with_earlier_messages(system)


DRAW = Draw(
    "system messages",
    (_first,),
    applies=lambda sizes: sizes.chat.takes_a_system_message,
    share_of_others=0.2,
)
