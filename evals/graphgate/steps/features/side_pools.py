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

# All prompts are as long, as a policy may keep those that cost more to compute again. This is less
# than a window, so all of a prompt is cached, and enough for a state to be saved.
_PROMPT_TOKENS = 100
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
    length = _PROMPT_TOKENS + (witness.server.info.page_size or 1)
    prompt = await Ruler(client).fit((Filler("side pool"),), length)
    kept = cold(*prompt, rank=rank) | replies.WITH_CACHE_HITS
    for _ in range(_VISITS):
        hit = await client.chat(kept)
    metrics = await client.metrics()
    if not metrics:
        return SidePool()
    evidence = SidePool(side_pool_size=metrics.pools[pool], cached_before_flood=hit.cached_tokens)
    floods = _floods_to_fill(pool, evidence.side_pool_size)
    if floods > _MOST_FLOODS or (floods + 1) * length >= metrics.pools["full"]:
        return evidence
    for _ in range(floods):
        await client.chat(cold(*prompt, rank=rank))
    evidence.cached_after_flood = (await client.chat(kept)).cached_tokens
    return evidence


def _floods_to_fill(pool: str, size: int) -> int:
    """Count the prompts that fill a pool twice over."""
    if pool == "state":
        return 2 * size
    return 2 * size // _PROMPT_TOKENS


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
