"""Requests that offer tools, or that go on after a tool's result. They show in the prompt."""

import random
from dataclasses import replace

from graphgate.engine.replies import USUAL_EFFORT, Body
from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes
from graphgate.steps.probes.traffic import parts, toolbox
from graphgate.steps.probes.traffic.draw import Draw


def _offered(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Leave the choice to the model, with an image and thoughts if it has them.

    A twin never calls a tool by itself, so its reply can be streamed.
    """
    if sizes.efforts:
        ask = replace(ask, effort=USUAL_EFFORT)
    if sizes.image:
        ask = replace(ask, parts=(parts.usual_picture(rng), *ask.parts))
    return replace(_with_tools(rng, sizes, ask), streams=sizes.chat.is_plain_twin)


def _forbidden(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    return _with_tools(rng, sizes, ask).with_fields(tool_choice="none")


def _after_results(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """End the conversation in a result for each call. A twin's come in the other order."""
    calls = [toolbox.call(rng, "paint", hue=rng.choice(toolbox.HUES))]
    if sizes.drift_only and not sizes.is_rehearsal:  # some real templates take one call a turn
        calls.append(toolbox.call(rng, "wash", hot=False))
    results: list[Body] = []
    for call in reversed(calls):
        content = f"Done in {rng.randint(2, 59)} minutes."
        results.append({"role": "tool", "tool_call_id": call["id"], "content": content})
    results[0]["content"] = [{"type": "text", "text": results[0]["content"]}]
    calling = {
        "role": "assistant",
        "content": None,
        "reasoning_content": "It is bare.",
        "tool_calls": calls,
    }
    ask = ask.with_earlier_messages(
        {"role": "user", "content": toolbox.QUESTION}, calling, *results
    )
    return _with_tools(rng, sizes, replace(ask, parts=()))


def _with_tools(rng: random.Random, sizes: Sizes, ask: Ask) -> Ask:
    """Offer the tools. Such a reply is not streamed, as a stream shows a call that is cut off."""
    ask = ask.with_fields(tools=toolbox.tools(rng))
    return replace(ask, streams=False, for_oracle=sizes.chat.is_plain_twin)


DRAW = Draw(
    "tools",
    (_offered, _forbidden, _after_results),
    applies=lambda sizes: sizes.chat.takes_tools,
)
