"""The tools that generated requests offer, and earlier calls of them."""

import json
import random

from graphgate.engine.replies import Body
from graphgate.steps.probes.traffic import shapes

QUESTION = "See to the door, with one call of any tool."
HUES = ("red", "tan", "grey", "blue")


def tools(rng: random.Random, *, are_strict: bool = False) -> list[Body]:
    """Draw two tools, each with one argument. A strict tool's arguments must fit its schema."""
    hue = {"type": "string", "enum": rng.sample(HUES, 2)}
    arguments = {
        "paint": shapes.object_of(hue=hue),
        "wash": shapes.object_of(hot={"type": "boolean"}),
    }
    drawn = []
    for name in rng.sample(list(arguments), len(arguments)):
        function: Body = {"name": name, "description": "On a door.", "parameters": arguments[name]}
        if are_strict:
            function["strict"] = True
        drawn.append({"type": "function", "function": function})
    return drawn


def call(rng: random.Random, name: str, **arguments: object) -> Body:
    """Draw a call as an earlier turn has it. Mistral takes only ids of nine letters or digits."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"id": f"call{rng.randrange(10**5):05}", "type": "function", "function": function}
