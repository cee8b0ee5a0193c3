"""Proof that a hybrid model's pool of windows, or of recurrent states, is hit and evicted from.

SGLang counts only what it evicts from the full pool. So one prompt is cached, and others then fill
the side pool. They are too few to fill the full one, so only the side pool can have lost it.
"""

from pydantic import BaseModel

from graphgate.engine import replies
from graphgate.steps.features.proof import Proof, Witness
from graphgate.steps.prompts import Filler, Ruler, cold
from graphgate.store.result import Finding, finding
from graphgate.store.variant_folder import VariantFolder

_KEPT_TOKENS = 300  # more than the largest page
_FLOOD_TOKENS = 100  # less than a window, so all are cached, and enough for a state to be saved
_MOST_FLOODS = 200
_VISITS = 3  # a state may be saved only where a second prompt leaves the first


class SidePool(BaseModel):
    """The size of the pool, and how many tokens of one prompt were cached."""

    side_pool_size: int = 0  # in tokens for windows, and else in states
    cached_before_flood: int = 0
    cached_after_flood: int | None = None  # None if the pool is too large to be flooded


async def _gather(witness: Witness) -> SidePool:
    client = witness.server.client
    rank = witness.server.info.pinned_ranks[0]
    pool = witness.expect.evicts_from or ""
    ruler = Ruler(client)
    kept = cold(*await ruler.fit((Filler("kept"),), _KEPT_TOKENS), rank=rank)
    kept |= replies.WITH_CACHE_HITS
    flood = await ruler.fit((Filler("flood"),), _FLOOD_TOKENS)
    for _ in range(_VISITS):
        hit = await client.chat(kept)
    metrics = await client.metrics()
    if not metrics:
        return SidePool()
    evidence = SidePool(side_pool_size=metrics.pools[pool], cached_before_flood=hit.cached_tokens)
    floods = _floods_to_fill(pool, evidence.side_pool_size)
    if floods > _MOST_FLOODS or floods * _FLOOD_TOKENS + _KEPT_TOKENS >= metrics.pools["full"]:
        return evidence
    for _ in range(floods):
        await client.chat(cold(*flood, rank=rank))
    evidence.cached_after_flood = (await client.chat(kept)).cached_tokens
    return evidence


def _floods_to_fill(pool: str, size: int) -> int:
    """Count the prompts that fill a pool. Only whole pages are cached, so each counts half."""
    if pool == "state":
        return size + 1
    return 2 * size // _FLOOD_TOKENS + 1


def _judge(evidence: SidePool, folder: VariantFolder) -> Finding:
    pool = folder.variant.expect.evicts_from
    before = evidence.cached_before_flood
    after = evidence.cached_after_flood
    if not evidence.side_pool_size:
        return finding("error", "no_side_pool", pool=pool)
    if not before:
        return finding("error", "side_pool_not_hit", pool=pool)
    if after is None:
        return finding("error", "side_pool_too_large", pool=pool, size=evidence.side_pool_size)
    if after >= before:
        return finding("error", "side_pool_kept_all", pool=pool)
    return finding("pass", "side_pool_evicted", pool=pool, before=before, after=after)


EVICTS_FROM = Proof("evicts_from", SidePool, _gather, _judge, in_metrics="a pool's eviction")
