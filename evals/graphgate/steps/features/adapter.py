"""Proof that LoRA adapters are used: they move the log-probabilities by more than noise does."""

from pydantic import BaseModel

from graphgate.engine import replies
from graphgate.engine.replies import Token
from graphgate.launch.server import Server
from graphgate.steps.features.proof import Proof, Witness
from graphgate.steps.probes import measures
from graphgate.steps.prompts import MOST_ADAPTERS, cold
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder

_LEAST_DRIFT = 0.001  # nats
_TIMES_NOISE = 3


class AdapterDrift(BaseModel):
    """How far the replies to one prompt lie apart, in nats."""

    adapter_drift: float | None = None  # with the adapter that does least, from the model without
    repeat_drift: float | None = None  # the model without it, from itself


async def _gather(witness: Witness) -> AdapterDrift:
    """Try the variant's adapter, or if it names none, those that the server has."""
    server = witness.server
    names = server.info.adapters[:MOST_ADAPTERS]
    if server.client.adapter:
        names = (server.client.adapter,)
    without = await _story(server, server.info.model)
    without_again = await _story(server, server.info.model)
    drifts = []
    for name in names:
        with_adapter = await _story(server, f"{server.info.model}:{name}")
        drifts.append(measures.drift(with_adapter, without) or 0)
    return AdapterDrift(
        adapter_drift=min(drifts, default=None),
        repeat_drift=measures.drift(without, without_again),
    )


async def _story(server: Server, model: str | None) -> list[Token]:
    """Ask the model of this name for a few tokens, with their log-probabilities."""
    body = cold("Write a story about a tiger.", max_tokens=16) | {"model": model}
    reply = await server.client.chat(replies.with_logprobs(body, measures.TOP_TOKENS))
    return reply.steps


def _judge(evidence: AdapterDrift, folder: VariantFolder) -> Finding:
    drift = evidence.adapter_drift or 0
    noise = evidence.repeat_drift or 0
    if drift > _LEAST_DRIFT + _TIMES_NOISE * noise:
        return finding("pass", "adapter_used", drift=drift)
    return finding("error", "adapter_idle")


ADAPTER = Proof("adapter", AdapterDrift, _gather, _judge)
