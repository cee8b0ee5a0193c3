"""Steers any model's reply with `logit_bias`, so that a setting surely has something to act on."""

import random
from collections.abc import Iterable

from graphgate.steps.probes.scene import Ask
from graphgate.steps.probes.sizes import Sizes

# In every vocabulary that we know of, each of these is a whole token, and none ends a reply.
PLAIN_TOKENS = range(67, 90)
IRRESISTIBLE = 100  # a bias, in nats
_OVER_A_TWIN = 16  # enough to put these tokens first, and no more, as large logits lose digits
_OVER_A_MODEL = 40


def among_plain_tokens(
    rng: random.Random, sizes: Sizes, ask: Ask, tokens: Iterable[int] = PLAIN_TOKENS
) -> Ask:
    """Leave a request the choice among these tokens, each with a bias of its own."""
    least = _OVER_A_TWIN if sizes.drift_only else _OVER_A_MODEL
    least *= max(1, ask.fields.get("temperature", 1))  # or it would even them out with the rest
    biases = {str(token): round(least + rng.random(), 2) for token in tokens}
    return ask.with_fields(logit_bias=biases)


def always_saying(token: int, ask: Ask) -> Ask:
    """Make a request choose this token wherever it may."""
    return ask.with_fields(logit_bias={str(token): IRRESISTIBLE})


def forced_token(fields: dict[str, object]) -> int | None:
    """Return the id of the token that `always_saying` has put in these fields, if it has."""
    biases = fields.get("logit_bias")
    if isinstance(biases, dict) and list(biases.values()) == [IRRESISTIBLE]:
        return int(next(iter(biases)))
    return None
