"""Lets the oracle follow a reply that a grammar constrained, though it knows no grammars.

A server's log-probabilities are those that its mask leaves. So the oracle is told which tokens the
server listed, and says how likely each is beside the others. The mask itself is held to the rules
of `traffic`, and to the other build's.
"""

import math

from graphgate.engine.replies import NO_LOGPROB, Body, Token

_CONSTRAINTS = ("regex", "ebnf", "response_format")


def may_be_masked(body: Body) -> bool:
    """Say whether a grammar may constrain a request. A parser of tool calls may bring its own."""
    if body.get("tools") and body.get("tool_choice") != "none":
        return True
    return any(body.get(field) for field in _CONSTRAINTS)


def listed_tokens(steps: list[Token]) -> list[list[str]]:
    """Return the tokens that the server listed as possible at each position."""
    listed = []
    for chosen, top in steps:
        possible = {token for token, logprob in top.items() if logprob > NO_LOGPROB}
        listed.append(sorted(possible | {chosen}))
    return listed


def rescaled(oracle_steps: list[Token], steps: list[Token]) -> list[Token]:
    """Make the oracle's tokens together as likely as the server found them, at each position."""
    scaled = []
    for (token, oracle_top), (_, top) in zip(oracle_steps, steps, strict=False):
        shift = math.log(sum(math.exp(min(0, max(NO_LOGPROB, value))) for value in top.values()))
        shifted = {listed: round(value + shift, 5) for listed, value in oracle_top.items()}
        scaled.append((token, shifted))
    return scaled
