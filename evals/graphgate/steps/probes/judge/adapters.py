"""The judge of `adapters`: by the server's own replies, each adapter does something of its own."""

import itertools
from collections.abc import Iterator
from functools import cached_property

from graphgate.engine.replies import is_measured
from graphgate.steps.probes import drift, measures
from graphgate.steps.probes.judge.of_a_feature import FeatureJudge
from graphgate.steps.probes.records import ProbeReply
from graphgate.store.result import Finding, finding

_SAME = 0.001  # nats. Other weights move a reply by more, if only through rounding
_TIMES_NEARER = 4
_LEAST_MISTAKEN = 2  # requests, as noise might once take a reply towards another adapter's

Pair = tuple[str | None, str | None]  # of adapters, where None is the model itself


class AdapterJudge(FeatureJudge):
    """Adds the rules that need no other side, and that hold for adapters too weak to drift far."""

    def of_the_feature(self) -> Iterator[Finding]:
        if not self._distances:
            yield finding("warn", "adapters_unmeasured")
            return
        yield from self._mistaken()
        yield from self._alike()

    @cached_property
    def _alone_by_prompt(self) -> dict[tuple[str, int], list[ProbeReply]]:
        """Return each model's reply to each prompt, sent alone and cold."""
        by_prompt: dict[tuple[str, int], list[ProbeReply]] = {}
        for reply in self.evidence.asked:
            if reply.echo is None and is_measured(reply.steps):
                by_prompt.setdefault(_prompt_of(reply), []).append(reply)
        return by_prompt

    @cached_property
    def _distances(self) -> dict[Pair, float]:
        """Return how far each two models lie apart, on the prompt that tells them apart best."""
        distances: dict[Pair, float] = {}
        for replies in self._alone_by_prompt.values():
            in_order = sorted(replies, key=lambda reply: reply.adapter or "")
            for first, second in itertools.combinations(in_order, 2):
                pair = (first.adapter, second.adapter)
                distances[pair] = max(distances.get(pair, 0), _drift(first, second))
        return distances

    def _alike(self) -> Iterator[Finding]:
        """Report two models whose replies are the same, or no further apart than noise takes one.

        A user may serve the same weights under two names, so only a twin's adapters must differ.
        """
        limits = self.evidence.limits
        noise = self._usual_noise()
        too_near = []
        for (first, second), nats in self._distances.items():
            if nats <= _SAME and (first is None or limits.is_twin):
                yield Finding(
                    verdict="fail",
                    kind="adapters_alike",
                    facts={"adapter": second, "other": first},
                    request=self.evidence.asked[0].as_scene(),
                    symptom=(first, second),
                )
                return
            if nats <= max(_SAME, noise):
                too_near.append((first, second))
        if too_near:
            first, second = too_near[0]
            yield finding("warn", "adapters_too_near", adapter=second, other=first)

    def _usual_noise(self) -> float:
        """Return how far a reply that is sent with others mostly lies from its own, sent alone."""
        drifts = []
        for reply in self.evidence.asked:
            nats = self.evidence.drift_from_self(reply)
            if nats is not None:
                drifts.append(nats)
        return min(drift.median(drifts), self.evidence.limits.tolerance)

    def _mistaken(self) -> Iterator[Finding]:
        """Fail requests that got the reply which another model gives to their prompt."""
        mistaken = []
        for reply in self.evidence.asked:
            from_its_own = self.evidence.drift_from_self(reply) or 0
            if from_its_own <= self.evidence.limits.tolerance / _TIMES_NEARER:
                continue
            alone = self.evidence.summaries[reply.echo_key]
            for other in self._alone_by_prompt.get(_prompt_of(reply), []):
                # Noise alone takes a reply near to another that lies just beside its own.
                is_apart = from_its_own < 2 * (measures.drift(alone.steps, other.steps) or 0)
                if is_apart and _TIMES_NEARER * _drift(other, reply) < from_its_own:
                    mistaken.append((reply, other))
                    break
        if len(mistaken) < _LEAST_MISTAKEN:
            return
        reply, other = mistaken[0]
        facts = {"case": reply.case, "count": len(mistaken)}
        yield Finding(
            verdict=self.evidence.limits.gated("fail"),
            kind="wrong_adapter",
            facts=facts | {"adapter": reply.adapter, "other": other.adapter},
            request=reply.as_scene(),
            symptom=(reply.case,),
        )


def _prompt_of(reply: ProbeReply) -> tuple[str, int]:
    """Return what tells a prompt from the others. Those of one scene differ in length."""
    return reply.scene, reply.prompt_tokens


def _drift(first: ProbeReply, second: ProbeReply) -> float:
    return measures.drift(first.steps, second.steps) or 0
