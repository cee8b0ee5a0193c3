"""The `sampling` probe: sampled replies keep to their `top_k`, and differ from each other."""

import math
from collections.abc import Iterator

from graphgate.engine.replies import Token, is_measured
from graphgate.steps.probes.drift import Limits
from graphgate.steps.probes.measures import SAMPLED_FROM
from graphgate.steps.probes.probe_replies import ProbeReplies
from graphgate.store.result import Finding, finding

NAME = "sampling"
_UNHEARD_OF = 1e-6


def findings(probe: ProbeReplies, limits: Limits) -> Iterator[Finding]:
    """Each reply is held to its own log-probabilities, so no other side is needed."""
    sampled = [r for r in probe.asked if r.echo is not None and is_measured(r.steps)]
    if len(sampled) < 2:
        yield finding("warn", "sampling_unseen")
        return
    steps = [step for reply in sampled for step in reply.steps]
    about = {"scene": sampled[0].scene, "total": len(sampled)}
    behind = max(_allowed(top)[-1] - top[token] for token, top in steps)
    if behind > limits.tolerance:
        yield finding("fail", "beyond_top_k", behind=behind, top_k=SAMPLED_FROM, **about)
    if len({reply.text for reply in sampled}) == 1:
        if math.prod(map(_chance, steps[len(sampled[0].steps) :])) < _UNHEARD_OF:
            yield finding("fail", "never_varies", **about)
        else:
            yield finding("warn", "sampling_unseen")


def _allowed(top: dict[str, float]) -> list[float]:
    return sorted(top.values(), reverse=True)[:SAMPLED_FROM]


def _chance(step: Token) -> float:
    token, top = step
    return math.exp(top[token]) / sum(map(math.exp, _allowed(top)))
