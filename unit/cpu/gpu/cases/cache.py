"""Writes to the KV cache, against plain assignment."""

import torch

from cpu.gpu.tensors import close, ints, randn

SLOTS = [5, 0, 2]  # the slot 0 takes padding


def stored(cache, rows, places=(0, 2)):
    wanted = cache.clone()
    for place in places:
        wanted[SLOTS[place]] = rows[place]
    return wanted


def case_store_cache():
    from sglang.kernels.ops.kvcache.kvcache import store_cache

    keys, values = randn(2, 3, 128)
    key_cache = randn(8, 128)
    value_cache = randn(8, 128)
    wanted_keys = stored(key_cache, keys)
    wanted_values = stored(value_cache, values)
    store_cache(keys, values, key_cache, value_cache, ints(SLOTS, torch.int64))
    close(key_cache, wanted_keys)
    close(value_cache, wanted_values)


def case_set_mla_kv_buffer():
    from sglang.kernels.ops.kvcache.set_mla_kv_buffer import set_mla_kv_buffer

    rows = randn(3, 1, 576)
    cache = randn(8, 1, 576)
    wanted = stored(cache, rows)
    set_mla_kv_buffer(cache, ints(SLOTS), rows[..., :512], rows[..., 512:])
    close(cache, wanted)


def case_concat_mla_absorb_q():
    from sglang.kernels.ops.attention.concat_mla import concat_mla_absorb_q

    queries = randn(3, 4, 576)
    close(concat_mla_absorb_q(queries[..., :512], queries[..., 512:]), queries)
