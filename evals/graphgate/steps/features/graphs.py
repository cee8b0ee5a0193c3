"""Proof that prefill and decoding run in their CUDA graphs, from the server's metrics."""

import asyncio
import math
from typing import Literal

from pydantic import BaseModel

from graphgate.common.drawing import WORDS, Picture
from graphgate.engine import replies
from graphgate.steps.features.proof import (
    SETTLING_SECONDS,
    Proof,
    Witness,
    shown_by_metrics,
    wait_for_count,
)
from graphgate.steps.prompts import READ, Filler, Part, cold
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder

_WORDS = WORDS[-3:]  # one request for each, on every DP rank

Passes = tuple[int, int]  # how many batches ran in the graph, and how many eagerly


class PrefillPasses(BaseModel):
    """How the prefill batches of a few requests ran."""

    graph_passes: Passes | None = None  # None without metrics
    graph_requests: int | None = None  # how many requests those were
    with_images: bool = True  # they are text for a model that takes no images


class DecodePasses(BaseModel):
    """How the decode batches of a few requests ran."""

    decode_passes: Passes | None = None  # None without metrics


async def _gather_prefill(witness: Witness) -> PrefillPasses:
    return PrefillPasses(
        graph_passes=await _count_passes(witness, "prefill", max_tokens=1),
        graph_requests=len(_WORDS) * len(witness.server.info.pinned_ranks),
        with_images=witness.takes_images,
    )


def _judge_prefill(evidence: PrefillPasses, folder: VariantFolder) -> Finding:
    """Pass if at least one request was prefilled wholly in the graph.

    A prompt's last chunk may be short, and hold no image, so one batch in the graph is not enough.
    Some request had no eager batch if there are fewer of those than requests.
    """
    if evidence.graph_passes is None:
        return finding("error", "no_metrics")
    graph, eager = evidence.graph_passes
    facts = {"graph": graph, "eager": eager}
    if not evidence.with_images:
        facts["on_text"] = True
    if graph > 0 and eager < (evidence.graph_requests or math.inf):
        return finding("pass", "graph_ran", **facts)
    return finding("error", "graph_fell_back", **facts)


async def _gather_decode(witness: Witness) -> DecodePasses:
    return DecodePasses(decode_passes=await _count_passes(witness, "decode", max_tokens=8))


def _judge_decode(evidence: DecodePasses, folder: VariantFolder) -> Finding:
    """Pass if most decode batches ran in the graph."""
    if evidence.decode_passes is None:
        return shown_by_metrics("the decode graph", None)
    graph, eager = evidence.decode_passes
    if graph <= eager:
        return shown_by_metrics("the decode graph", 0)
    return shown_by_metrics("the decode graph", graph)


PREFILL_GRAPH = Proof(
    "prefill_graph", PrefillPasses, _gather_prefill, _judge_prefill, in_metrics="a prefill graph"
)
DECODE_GRAPH = Proof(
    "decode_graph", DecodePasses, _gather_decode, _judge_decode, in_metrics="a decode graph"
)


async def _count_passes(
    witness: Witness, phase: Literal["prefill", "decode"], max_tokens: int
) -> Passes | None:
    """Send a few requests to every DP rank, and count their batches of one phase.

    No other request is in flight between the two readings of the metrics.
    """
    client = witness.server.client
    await asyncio.sleep(SETTLING_SECONDS)
    before = await client.metrics()
    if not before:
        return None
    ranks = witness.server.info.pinned_ranks
    for word in _WORDS:
        shown: Part = Picture((word,)) if witness.takes_images else Filler(word, 40)
        requests = []
        for rank in ranks:
            body = cold(shown, READ, max_tokens=max_tokens, rank=rank)
            requests.append(client.chat(replies.of_fixed_length(body)))
        await asyncio.gather(*requests)

    graph_before, eager_before = getattr(before, phase)
    passes = (0, 0)

    async def count_batches() -> int:
        nonlocal passes
        graph, eager = getattr(await client.metrics() or before, phase)
        passes = (graph - graph_before, eager - eager_before)
        return sum(passes)

    await wait_for_count(count_batches, at_least=len(_WORDS) * len(ranks))
    return passes
