"""Requests that think, each turned on in another way, and one that leaves it to the template."""

import random
from dataclasses import replace

from graphgate.engine.replies import NO_THINKING
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic.draw import Draw


def _after_a_thought(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Think at any effort, in the turn after one whose thoughts are sent back."""
    number = rng.randint(2, 9)
    answer = {"role": "assistant", "reasoning_content": f"Twice {number}.", "content": "Even."}
    ask = ask.with_earlier_messages({"role": "user", "content": f"{number} + {number}?"}, answer)
    return replace(ask, effort=rng.choice(sizes.efforts), for_oracle=sizes.chat.is_plain_twin)


def _by_its_effort(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Give only an effort, from which the server must tell that thinking is on."""
    if _has_tiers(sizes):
        ask = ask.with_fields(reasoning_effort=sizes.efforts[1])
    return _by_default(rng, sizes, ask)


def _by_the_template(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Give the switch, and an effort too, as variables of the template."""
    variables: dict[str, object] = dict.fromkeys(NO_THINKING, True)
    if _has_tiers(sizes):
        variables["reasoning_effort"] = sizes.efforts[1]
    return _with_thoughts_apart(sizes, ask.with_fields(chat_template_kwargs=variables))


def _by_default(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return _with_thoughts_apart(sizes, ask.with_fields(chat_template_kwargs=None))


def _has_tiers(sizes: Sizes) -> bool:
    """Say whether the model has efforts beside its usual one. The first of them is the least."""
    return len(sizes.efforts) > 1


def _with_thoughts_apart(sizes: Sizes, ask: Ask) -> Ask:
    """Have a reasoning parser take the thoughts out, which it may cut otherwise in a stream."""
    ask = ask.with_fields(separate_reasoning=True)
    return replace(ask, streams=False, for_oracle=sizes.chat.is_plain_twin)


DRAW = Draw(
    "thinking",
    (_after_a_thought, _by_its_effort, _by_the_template, _by_default),
    applies=lambda sizes: bool(sizes.efforts),
)
