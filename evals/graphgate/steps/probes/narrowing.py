"""What `top_k`, `top_p` and `min_p` leave a sampler, by a reply's own log-probabilities.

The sampler reads the very logits that are reported, so there is no noise to allow for. But a reply
lists only its likeliest tokens, and rounds them, so each answer here is a bound.
"""

import math
from dataclasses import dataclass

from graphgate.engine.replies import Token
from graphgate.steps.probes.measures import TOP_TOKENS

_SLACK = 0.01  # in nats


@dataclass(frozen=True)
class Narrowing:
    """One of a request's limits on what is sampled."""

    name: str
    value: float

    def first_outsider(self, steps: list[Token]) -> str | None:
        """Return the first token that was drawn though this limit rules it out."""
        for token, top in steps:
            if self._rules_out(top, top[token], _SLACK):
                return token
        return None

    def chance_unnoticed(self, steps: list[Token]) -> float:
        """Return at most the chance that a sampler which ignores this limit draws no outsider."""
        chance = 1.0
        for _, top in steps:
            allowed = self._allowed(top)
            if allowed:
                chance *= sum(map(math.exp, allowed))
        return chance

    def chance_of_shunning(self, steps: list[Token]) -> float:
        """Return the chance of never drawing the last token that is allowed, or 1 if it was."""
        chance = 1.0
        for token, top in steps:
            allowed = self._allowed(top)
            if len(allowed) < 2:
                continue
            if top[token] <= allowed[-1]:
                return 1
            chance *= 1 - math.exp(allowed[-1]) / sum(map(math.exp, allowed))
        return chance

    def _allowed(self, top: dict[str, float]) -> list[float]:
        """Return the allowed log-probabilities, the likeliest first, or none if they're unsure."""
        listed = sorted(top.values(), reverse=True)
        allowed = [logprob for logprob in listed if not self._rules_out(top, logprob, _SLACK)]
        are_all_listed = len(allowed) < min(len(listed), TOP_TOKENS)
        if not are_all_listed or self._rules_out(top, allowed[-1], -_SLACK):
            return []
        return allowed

    def _rules_out(self, top: dict[str, float], logprob: float, slack: float) -> bool:
        """Say whether so likely a token is surely ruled out, or with a negative slack, may be."""
        rivals = [other for other in top.values() if other != logprob]
        likelier = [other for other in rivals if other > logprob + slack]
        if self.name == "top_k":
            return len(likelier) >= self.value
        if self.name == "top_p":
            return sum(map(math.exp, likelier)) > self.value * math.exp(slack)
        return logprob + slack < max(top.values()) + math.log(self.value)
