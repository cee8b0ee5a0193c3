"""Requests whose reply goes on from a start that they give."""

import random
from dataclasses import replace

from graphgate.steps import prompts
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic.draw import Draw

_STARTS = ("The card says", "Once, in the", "It is 1,")


def _continued(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    question = {"role": "user", "content": prompts.content(ask.parts)}
    start = {"role": "assistant", "content": rng.choice(_STARTS)}
    ask = ask.with_earlier_messages(question, start).with_fields(continue_final_message=True)
    return replace(ask, parts=(), for_oracle=sizes.chat.is_plain_twin)


DRAW = Draw(
    "`continue_final_message`", (_continued,), applies=lambda sizes: sizes.chat.takes_a_start
)
