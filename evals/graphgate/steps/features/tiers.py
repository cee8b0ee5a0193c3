"""Proof that prefixes are evicted from the KV pool, and come back from HiCache's tiers."""

from collections.abc import Callable

from pydantic import BaseModel

from graphgate.engine import replies
from graphgate.engine.client import Client
from graphgate.engine.metrics import Metrics
from graphgate.engine.tiers import HOST, STORAGE, Tiers
from graphgate.steps.features.proof import Proof, Witness, shown_by_metrics, wait_for_count
from graphgate.steps.prompts import Filler, Ruler, cold
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder

_PROMPTS_IN_A_POOL = 4
_LONGEST_PROMPT = 4096
_PAST_A_PAGE = 16  # tokens. A prompt's last one is never taken from the cache


class Evicted(BaseModel):
    evicted_tokens: int | None = None  # None without metrics, here and below


class HostHits(BaseModel):
    tokens_from_host: int | None = None


class StoreHits(BaseModel):
    tokens_from_store: int | None = None


async def _count(witness: Witness, tier: str | None, read: Callable[[Metrics], int]) -> int | None:
    """Read a counter. If it is 0 on a server of our own, first push a prompt down to the tier."""
    server = witness.server
    before = await server.client.metrics()
    if not before:
        return None
    tiers = Tiers.of(server.info)
    if read(before) or not (server.tree and tiers.tokens_above(tier)):
        return read(before)

    rank = server.info.pinned_ranks[0]
    length = min(tiers.device // _PROMPTS_IN_A_POOL, _LONGEST_PROMPT) + _PAST_A_PAGE
    ruler = Ruler(server.client)
    prompt = cold(*await ruler.fit((Filler("tier"),), length), rank=rank)
    await _cache(server.client, prompt, tiers)
    for number in range(tiers.tokens_above(tier) // length + 2):
        parts = await ruler.fit((Filler(f"fill {number}"),), length)
        await _cache(server.client, cold(*parts, rank=rank), tiers)
    await server.client.chat(prompt)

    async def count_in_metrics() -> int:
        return read(await server.client.metrics() or before)

    return await wait_for_count(count_in_metrics)


async def _cache(client: Client, body: replies.Body, tiers: Tiers) -> None:
    for _ in range(tiers.visits):
        await client.chat(body)


async def _gather_evicted(witness: Witness) -> Evicted:
    return Evicted(evicted_tokens=await _count(witness, None, lambda metrics: metrics.evicted))


async def _gather_host_hits(witness: Witness) -> HostHits:
    return HostHits(tokens_from_host=await _count(witness, HOST, lambda metrics: metrics.from_host))


async def _gather_store_hits(witness: Witness) -> StoreHits:
    def from_store(metrics: Metrics) -> int:
        if Tiers.of(witness.server.info).is_linked:
            return metrics.from_store + metrics.from_host
        return metrics.from_store

    return StoreHits(tokens_from_store=await _count(witness, STORAGE, from_store))


def _judged(feature: str, tokens: int | None) -> Finding:
    if tokens == 0:
        return finding("error", "tier_idle", feature=feature)
    return shown_by_metrics(feature, tokens)


def _judge_evicted(evidence: Evicted, folder: VariantFolder) -> Finding:
    return _judged("eviction", evidence.evicted_tokens)


def _judge_host_hits(evidence: HostHits, folder: VariantFolder) -> Finding:
    return _judged("a hit in the host pool", evidence.tokens_from_host)


def _judge_store_hits(evidence: StoreHits, folder: VariantFolder) -> Finding:
    return _judged("a hit in the store", evidence.tokens_from_store)


EVICTION = Proof("eviction", Evicted, _gather_evicted, _judge_evicted, in_metrics="eviction")
HOST_HITS = Proof(
    "host_hits", HostHits, _gather_host_hits, _judge_host_hits, in_metrics="a hit in the host pool"
)
STORE_HITS = Proof(
    "store_hits", StoreHits, _gather_store_hits, _judge_store_hits, in_metrics="a hit in the store"
)
