"""The choice of blocks for sparse attention, and MiniMax-M3's store, against plain Python."""

import torch

from cpu.gpu.tensors import HALF, close, ints, only_on, randn


def best(scores, count):
    """Return the places of the highest scores in rising order, filled up with -1."""
    values = scores.tolist()
    places = sorted(range(len(values)), key=values.__getitem__)[-count:]
    return sorted(places) + [-1] * (count - len(places))


@only_on("1.0.1")
def case_fast_topk():
    from sglang.kernels.ops.attention.fast_topk import fast_topk

    scores = randn(2, 700, dtype=torch.float32)
    chosen = fast_topk(scores, ints([600, 5]), 512, row_starts=ints([30, 100]))
    assert sorted(chosen[0].tolist()) == best(scores[0, 30:630], 512)
    assert sorted(chosen[1].tolist()) == sorted(best(scores[1, 100:105], 512))
    assert chosen[1, 5:].max() == -1


@only_on("1.0.1")
def case_minimax_decode_topk():
    from sglang.kernels.ops.attention.minimax_decode_topk import minimax_decode_topk

    scores = randn(2, 2, 8, dtype=torch.float32)
    chosen = minimax_decode_topk(scores, ints([5 * 128 + 1, 128]), 128, 3)
    for head in range(2):
        assert chosen[head, 0].tolist() == best(scores[head, 0, :6], 3)
        assert chosen[head, 1].tolist() == [0, -1, -1]


@only_on("1.0.1")
def case_minimax_store():
    from sglang.kernels.ops.kvcache.minimax_store_kv_index import store_kv_index

    keys, values = randn(2, 2, 256)
    index_keys = randn(2, 128)
    key_cache, value_cache = randn(2, 4, 256)
    index_cache = randn(4, 128)
    untouched = key_cache[0].clone()
    stored = (keys, values, key_cache, value_cache, index_keys, index_cache, None, None)
    store_kv_index(*stored, ints([3, 1]), num_kv_heads=2, head_bytes=128 * HALF.itemsize)
    close(key_cache[[3, 1]], keys)
    close(value_cache[[3, 1]], values)
    close(index_cache[[3, 1]], index_keys)
    close(key_cache[0], untouched)


@only_on("1.0.1")
def case_attention_to_chosen_tokens():
    """Qwen4 gives each query a table of its own, whose pages have one token each."""
    from sgl_fa3 import flash_attn_with_kvcache

    queries = randn(2, 1, 2, 64)
    keys, values = randn(2, 6, 1, 1, 64)
    chosen = [[4, 0, 5], [2, 1, 0]]
    counts = [3, 2]
    tables = {"page_table": ints(chosen), "cache_seqlens": ints(counts)}
    attended = flash_attn_with_kvcache(queries, keys, values, softmax_scale=0.2, **tables)
    for row, count in enumerate(counts):
        slots = chosen[row][:count]
        weights = (0.2 * queries[row, 0] @ keys[slots, 0, 0].T).softmax(-1)
        close(attended[row, 0], weights @ values[slots, 0, 0])
