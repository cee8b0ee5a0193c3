"""FlashInfer's wrappers, against attention by its definition."""

import math

import pytest
import torch

from cpu.gpu import plain_attention as plain
from cpu.gpu.plain_attention import CELLS, HEADS, KEY_HEADS, SCALE, Batch, starts
from cpu.gpu.tensors import HALF, close, ints

BIT = math.log(2)  # in nats
SIZES = (HEADS, KEY_HEADS, CELLS)


def workspace():
    return torch.empty(128 << 20, dtype=torch.uint8, device="cuda")


def planned_prefill(batch, **options):
    from flashinfer import BatchPrefillWithPagedKVCacheWrapper

    wrapper = BatchPrefillWithPagedKVCacheWrapper(workspace(), "NHD", backend="fa2")
    pages = (starts(batch.key_counts), batch.slots(), ints([1, 1]))
    wrapper.begin_forward(
        starts(batch.query_counts), *pages, *SIZES, 1, q_data_type=HALF, **options
    )
    return wrapper


def cache_of(batch):
    return batch.key_cache[:, 0], batch.value_cache[:, 0]


def case_a_paged_prefill_with_a_window_and_scales():
    batch = Batch(page_size=1)
    wrapper = planned_prefill(batch, window_left=4)
    scoring = {"causal": True, "window_left": 4, "k_scale": 0.5, "v_scale": 2.0}
    out = wrapper.forward(batch.queries, cache_of(batch), sm_scale=2 * SCALE, **scoring)
    close(out / 2, batch.wanted(sees=plain.window(4))[0])


def case_a_mask_takes_the_causal_ones_place():
    batch = Batch(page_size=1)
    masks = []
    for queries, keys in zip(batch.query_counts, batch.key_counts, strict=True):
        behind = torch.arange(keys - queries, keys)[:, None] - torch.arange(keys)
        masks.append((behind % 3 != 0).flatten())
    wrapper = planned_prefill(batch, custom_mask=torch.cat(masks).cuda())
    out, log_sums = wrapper.forward_return_lse(
        batch.queries, cache_of(batch), causal=True, sm_scale=SCALE
    )
    wanted, wanted_sums = batch.wanted(sees=lambda behind: behind % 3 != 0)
    close(out, wanted)
    close(log_sums * BIT, wanted_sums)


def case_a_prefill_without_pages():
    from flashinfer import BatchPrefillWithRaggedKVCacheWrapper

    batch = Batch()
    wrapper = BatchPrefillWithRaggedKVCacheWrapper(workspace(), "NHD", backend="fa2")
    wrapper.begin_forward(
        starts(batch.query_counts), starts(batch.key_counts), *SIZES, q_data_type=HALF
    )
    keys = torch.cat(batch.rows(batch.key_cache))
    values = torch.cat(batch.rows(batch.value_cache))
    close(
        wrapper.forward(batch.queries, keys, values, causal=True, sm_scale=SCALE), batch.wanted()[0]
    )


def case_a_graph_decodes_by_the_latest_quick_plan():
    from flashinfer import BatchDecodeWithPagedKVCacheWrapper, fast_decode_plan

    batch = Batch(query_counts=(1, 1), page_size=1)
    indptr = starts([1, 1])
    indices = ints([0] * 26)
    ones = ints([1, 1])
    wrapper = BatchDecodeWithPagedKVCacheWrapper(
        workspace(), "NHD", True, True, indptr, indices, ones, backend="fa2"
    )
    types = {"data_type": HALF, "q_data_type": HALF}
    wrapper.begin_forward(indptr, indices, ones, *SIZES, 1, **types)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = wrapper.forward(batch.queries, cache_of(batch), sm_scale=SCALE)
    indptr.copy_(starts(batch.key_counts))
    indices.copy_(batch.slots())
    fast_decode_plan(wrapper, indptr, indices, ones, *SIZES, 1, **types)
    graph.replay()
    close(out, batch.wanted()[0])


def case_latents():
    from flashinfer import BatchMLAPagedAttentionWrapper

    batch = plain.latent_batch((2, 3), page_size=1)
    wrapper = BatchMLAPagedAttentionWrapper(workspace(), backend="auto")
    pages = (starts(batch.key_counts), batch.slots(), ints(batch.key_counts))
    wrapper.plan(starts(batch.query_counts), *pages, HEADS, 512, 64, 1, True, SCALE, HALF, HALF)
    queries = batch.queries.split([512, 64], dim=-1)
    out, log_sums = wrapper.run(
        *queries, *batch.key_cache[:, 0].split([512, 64], dim=-1), return_lse=True
    )
    wanted, wanted_sums = batch.wanted()
    close(out, wanted)
    close(log_sums * BIT, wanted_sums)


def case_refusing_a_prefill_with_other_keys_than_planned():
    batch = Batch(page_size=1)
    wrapper = planned_prefill(batch, kv_data_type=torch.float8_e4m3fn)
    with pytest.raises(ValueError, match="type"):
        wrapper.forward(batch.queries, cache_of(batch), sm_scale=SCALE)


def case_refusing_a_decode_whose_plan_left_its_queries_in_float16():
    from flashinfer import BatchDecodeWithPagedKVCacheWrapper

    batch = Batch(query_counts=(1, 1), page_size=1)
    wrapper = BatchDecodeWithPagedKVCacheWrapper(workspace(), "NHD", backend="fa2")
    pages = (starts(batch.key_counts), batch.slots(), ints([1, 1]))
    wrapper.begin_forward(*pages, *SIZES, 1, data_type=HALF)
    with pytest.raises(ValueError, match="type"):
        wrapper.forward(batch.queries, cache_of(batch), sm_scale=SCALE)


def case_refusing_latents_of_another_type_than_planned():
    from flashinfer import BatchMLAPagedAttentionWrapper

    batch = plain.latent_batch((2, 3), page_size=1)
    wrapper = BatchMLAPagedAttentionWrapper(workspace(), backend="auto")
    pages = (starts(batch.key_counts), batch.slots(), ints(batch.key_counts))
    types = (torch.float16, torch.float16)
    wrapper.plan(starts(batch.query_counts), *pages, HEADS, 512, 64, 1, True, SCALE, *types)
    queries = batch.queries.split([512, 64], dim=-1)
    with pytest.raises(ValueError, match="type"):
        wrapper.run(*queries, *batch.key_cache[:, 0].split([512, 64], dim=-1))


def case_merging_in_bits():
    from flashinfer.cascade import merge_state

    got, wanted = plain.merge_case(merge_state, unit=BIT)
    close(got[0], wanted[0])
    close(got[1], wanted[1])
