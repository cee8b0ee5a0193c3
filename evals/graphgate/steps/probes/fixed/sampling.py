"""The `sampling` probe: sampled replies keep to their `top_k`, and differ from each other."""

import math
from collections.abc import Iterator
from dataclasses import replace

from graphgate.engine.replies import Token, is_measured
from graphgate.steps.probes.asking.driver import Driver
from graphgate.steps.probes.fixed.asks import optional_scene
from graphgate.steps.probes.judge.fixed import FixedJudge
from graphgate.steps.probes.measures import SAMPLED_FROM
from graphgate.steps.probes.narrowing import Narrowing
from graphgate.steps.probes.probe import Probe, sglang
from graphgate.steps.probes.records import ProbeReply
from graphgate.steps.probes.scene import Ask, Scene
from graphgate.steps.probes.sizes import Sizes
from graphgate.store.result import Finding, finding

_SEEDS = range(1, 9)
_UNHEARD_OF = 1e-6  # a chance


def scenes(sizes: Sizes) -> Iterator[Scene]:
    greedy = Ask(("Write a story about a tiger.",), (), "sampled replies", max_tokens=32)
    sampled = [replace(greedy, seed=seed, echo=0) for seed in sizes.few(_SEEDS, 5)]
    yield optional_scene([greedy, *sampled], for_oracle=False)


class SamplingDriver(Driver):
    def is_wrong(self, scene: Scene, replies: list[ProbeReply]) -> bool:
        """Say no, as sampled replies are meant to differ from the greedy one."""
        return False


class SamplingJudge(FixedJudge):
    is_greedy = False

    def in_any_case(self) -> Iterator[Finding]:
        """Hold each sampled reply to its own log-probabilities, which needs no other side."""
        sampled = []
        for reply in self.evidence.asked:
            if reply.echo is not None and is_measured(reply.steps):
                sampled.append(reply)
        if len(sampled) < 2:
            yield finding("warn", "sampling_unseen")
            return
        yield from _beyond_top_k(sampled)
        if len({reply.text for reply in sampled}) == 1:
            yield _all_alike(sampled)


def _beyond_top_k(sampled: list[ProbeReply]) -> Iterator[Finding]:
    """Fail the first token that `top_k` rules out."""
    for reply in sampled:
        outsider = Narrowing("top_k", SAMPLED_FROM).first_outsider(reply.steps)
        if outsider is not None:
            facts = {"case": reply.case, "name": "top_k", "token": repr(outsider)}
            yield Finding(
                verdict="fail",
                kind="beyond_limit",
                facts=facts,
                request=reply.as_scene(),
                symptom=tuple(each.text for each in sampled),
            )
            return


def _all_alike(sampled: list[ProbeReply]) -> Finding:
    """Fail replies that are all the same, unless the model is so sure that they well may be."""
    chance = 1.0
    for reply in sampled[1:]:
        for step in reply.steps:
            chance *= _chance_of(step)
    if chance >= _UNHEARD_OF:
        return finding("warn", "sampling_unseen")
    return Finding(
        verdict="fail",
        kind="never_varies",
        facts={"scene": sampled[0].scene, "total": len(sampled)},
        request=sampled[0].as_scene(),
        symptom=(len(sampled),),
    )


def _allowed(top: dict[str, float]) -> list[float]:
    """Return the log-probabilities of the tokens that `top_k` allows, the likeliest first."""
    return sorted(top.values(), reverse=True)[:SAMPLED_FROM]


def _chance_of(step: Token) -> float:
    """Return the chance that a sound sampler draws the token that was drawn."""
    token, top = step
    return math.exp(top[token]) / sum(math.exp(logprob) for logprob in _allowed(top))


PROBE = Probe(
    name="sampling",
    finds="sampling that ignores its settings",
    scenes=scenes,
    needs=(sglang("top_k"),),
    driver=SamplingDriver,
    judge=SamplingJudge,
)
