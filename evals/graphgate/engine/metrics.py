"""The counters of SGLang's /metrics that show which paths ran."""

from collections import Counter
from dataclasses import dataclass

from prometheus_client.parser import text_string_to_metric_families

_PASSES = "sglang:cuda_graph_passes_total"
_TOKENS = "sglang:realtime_tokens_total"
_RETRACTIONS = "sglang:num_retracted_requests_total"
_TRANSFERS = "sglang:kv_transfer_total_mb_count"
_POOLS = {"full": "sglang:kv_", "window": "sglang:swa_", "state": "sglang:mamba_"}
_PARTS_OF_A_POOL = ("available_tokens", "evictable_tokens", "used_tokens")
_EVICTED = "sglang:evicted_tokens_total"
_CACHED = "sglang:cached_tokens_total"
_READ = (*_POOLS.values(), _PASSES, _TOKENS, _RETRACTIONS, _TRANSFERS, _EVICTED, _CACHED)


@dataclass(frozen=True)
class Metrics:
    prefill: tuple[int, int]  # batches so far, in a graph and eager
    decode: tuple[int, int]
    decode_tokens: int
    retractions: int
    pools: dict[str, int]  # their sizes in tokens, or in states. One that it lacks has 0
    transfers: int  # of a prompt's KV cache, from a prefill server
    evicted: int  # tokens, from the KV pool
    from_host: int  # tokens of prompts that HiCache served from its host pool
    from_store: int


def parse(text: str) -> Metrics | None:
    """Sum each counter of a /metrics page over the ranks. Return None if one is malformed."""
    lines = [line for line in text.splitlines() if line.startswith(_READ)]
    counts: Counter[tuple[str, str | None]] = Counter()  # by name, and mode or tier
    try:
        for family in text_string_to_metric_families("\n".join(lines)):
            for sample in family.samples:
                kind = sample.labels.get("mode") or sample.labels.get("cache_source")
                counts[sample.name, kind] += int(sample.value)
    except (ValueError, OverflowError):
        return None
    pools = {}
    for pool, prefix in _POOLS.items():
        pools[pool] = sum(counts[prefix + part, None] for part in _PARTS_OF_A_POOL)
    return Metrics(
        pools=pools,
        prefill=(counts[_PASSES, "prefill_cuda_graph"], counts[_PASSES, "prefill_none"]),
        decode=(counts[_PASSES, "decode_cuda_graph"], counts[_PASSES, "decode_none"]),
        decode_tokens=counts[_TOKENS, "decode"],
        retractions=counts[_RETRACTIONS, None],
        transfers=counts[_TRANSFERS, None],
        evicted=counts[_EVICTED, None],
        from_host=counts[_CACHED, "host"],
        from_store=counts[_CACHED, "storage"],
    )
