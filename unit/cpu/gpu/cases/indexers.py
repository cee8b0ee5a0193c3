"""An indexer's queries, keys and scores together, against the formula on what they were made of."""

import torch

from cpu.gpu.latents import EPS, PAGE, TURNS, close_but_for_rounding, normed, rotated, turns
from cpu.gpu.tensors import HALF, close, ints, randn

HEADS = 32
GAIN = 0.25
KEYS = 20  # they lie at the start of page 1
POSITIONS = [11, 19]


def scores(queries, weights, keys):
    by_head = torch.einsum("qhd,kd->qhk", queries, keys).relu()
    return (GAIN * weights.cpu().float()[..., None] * by_head).sum(1)


def in_fp4():
    """Return the queries, their weights, a cache, and the scores of all keys."""
    from sglang.kernels.ops.attention.dsv4 import fp4_indexer_rope as kernels

    keys = randn(KEYS, 128)
    gains = randn(128)
    cache = torch.zeros(2, 4608, dtype=torch.uint8, device="cuda")[:, : PAGE * 68]
    ends = ints(range(1, 2 * KEYS, 2), torch.int64)
    slots = ints(range(PAGE, PAGE + KEYS), torch.int64)
    kernels.index_k_norm_rope_pack_store(keys, gains, EPS, turns(), ends, slots, cache, ratio=2)
    queries = randn(2, HEADS, 128)
    weights = randn(2, HEADS)
    positions = ints(POSITIONS, torch.int64)
    q, scales, scaled = kernels.index_q_rope_pack_weights(
        queries, turns(), positions, weights, GAIN
    )
    wanted = scores(rotated(queries, positions), weights, rotated(normed(keys, gains), ends - 1))
    q = (q.view(2, 1, HEADS, 64), scales.view(2, 1, HEADS))
    return q, scaled, cache.view(2, PAGE, 1, 68), wanted


def case_fp4_pages():
    from sglang.kernels.ops.attention.dsv4 import get_paged_mqa_logits_metadata
    from sglang.kernels.ops.attention.dsv4.index_logits import deep_gemm_fp4_paged_mqa_logits

    q, weights, cache, wanted = in_fp4()
    lengths = ints([12, KEYS])
    plan = get_paged_mqa_logits_metadata(lengths, PAGE, 132)
    got = deep_gemm_fp4_paged_mqa_logits(q, cache, weights, lengths, ints([[1], [1]]), plan, PAGE)
    close_but_for_rounding(got[0, :12], wanted[0, :12])
    close_but_for_rounding(got[1, :KEYS], wanted[1])


def case_fp4_blocks():
    from sglang.kernels.ops.attention.dsv4.candidate_table import build_sparse_indexer_schedule
    from sglang.kernels.ops.attention.dsv4.index_logits import sparse_logits

    q, weights, cache, wanted = in_fp4()
    blocks = ints([[0, 1], [0, 2]])
    pages = ints([[1], [1]])
    plan = build_sparse_indexer_schedule(
        blocks, ints([12, KEYS]), pages, PAGE, torch.int8, ints([0, 1])
    )
    got = sparse_logits(*q, cache, weights.to(HALF), plan, 2)
    close_but_for_rounding(got[0, :12], wanted[0, :12])
    close_but_for_rounding(got[1, :12], wanted[1, [*range(8), *range(16, 20)]])


def case_fp4_keys_that_sglang_packed():
    from deep_gemm import fp8_fp4_mqa_logits
    from sglang.kernels.ops.quantization.fp4_fake_quant import fake_quant_fp4
    from sglang.kernels.ops.quantization.fp4_indexer_quant import quantize_fp4_indexer_tensor

    queries = randn(2, HEADS, 128)
    keys = randn(KEYS, 128)
    weights = randn(2, HEADS)
    q, scales = quantize_fp4_indexer_tensor(queries, rne=True)
    q = (q.view(2, HEADS, 64), scales.view(2, HEADS))
    kv = quantize_fp4_indexer_tensor(keys, rne=True)
    got = fp8_fp4_mqa_logits(q, kv, GAIN * weights, ints([0, 8]), ints([5, KEYS]), 64)
    wanted = scores(
        fake_quant_fp4(queries).cpu().float(), weights, fake_quant_fp4(keys).cpu().float()
    )
    close_but_for_rounding(got[0, :5], wanted[0, :5])
    close_but_for_rounding(got[1, :12], wanted[1, 8:])


def case_fp4_bytes_are_those_of_sglangs_kernel():
    from sglang.kernels.ops.attention.dsv4.fp4_indexer_rope import index_q_rope_pack_weights
    from sglang.kernels.ops.quantization.fp4_indexer_quant import quantize_fp4_indexer_tensor

    queries = (8 * randn(1, HEADS, 128)).round() / 8  # many lie between two codes
    unturned = torch.tensor([[1.0, 0] * 32], device="cuda")
    positions = ints([0], torch.int64)
    q, scales, _ = index_q_rope_pack_weights(queries, unturned, positions, randn(1, HEADS), GAIN)
    wanted, wanted_scales = quantize_fp4_indexer_tensor(queries, rne=True)
    assert torch.equal(scales, wanted_scales)
    assert torch.equal(q, wanted)


def rotated_first(rows, positions):
    return rotated(rows.roll(-64, -1), positions).roll(64, -1)


def case_fp8_pages():
    import deep_gemm
    from sglang.kernels.ops.attention.dsa.indexer_k import fused_k_indexer_norm_rope_store
    from sglang.kernels.ops.attention.dsa.indexer_q import fused_q_indexer_rope_first_quant

    table = torch.cat([TURNS.real, TURNS.imag], -1).to("cuda")
    keys = randn(KEYS, 128)
    gains, biases = randn(2, 128, dtype=torch.float32)
    cache = torch.zeros(2, PAGE * 132, dtype=torch.uint8, device="cuda")
    places = ints(range(KEYS), torch.int64)
    fused_k_indexer_norm_rope_store(
        keys, cache, places + PAGE, gains, biases, EPS, table, places, PAGE
    )
    queries = randn(2, HEADS, 128)
    weights = randn(2, HEADS)
    positions = ints(POSITIONS, torch.int64)
    q, scaled = fused_q_indexer_rope_first_quant(queries, weights, GAIN, table, positions)
    lengths = ints([[KEYS - 1, KEYS]])
    plan = deep_gemm.get_paged_mqa_logits_metadata(lengths, PAGE, deep_gemm.get_num_sms())
    pages = (cache.view(2, PAGE, 1, 132), scaled[..., 0], lengths, ints([[1]]), plan, PAGE)
    got = deep_gemm.fp8_paged_mqa_logits(q[None], *pages, clean_logits=False)
    centred = normed(keys - keys.mean(-1, keepdim=True), gains) + biases.cpu()
    wanted = scores(rotated_first(queries, positions), weights, rotated_first(centred, places))
    close_but_for_rounding(got[:, : KEYS - 1], wanted[:, : KEYS - 1])


def case_fp8_keys_as_sglang_reads_their_bytes():
    import deep_gemm
    from sglang.kernels.ops.kvcache.dsa_fused_store_index_cache import fused_store_index_k_cache
    from sglang.kernels.ops.kvcache.dsa_index_k_cache import _get_k_and_s_triton

    keys = randn(KEYS, 128)
    cache = torch.zeros(2, PAGE * 132, dtype=torch.uint8, device="cuda")
    fused_store_index_k_cache(keys, cache, ints(range(PAGE, PAGE + KEYS), torch.int64))
    data, scales = _get_k_and_s_triton(cache, ints([[1]]), ints([KEYS]), KEYS, KEYS, PAGE, 128)
    kv = (data.view(torch.float8_e4m3fn), scales.view(torch.float32)[:, 0])
    stored = kv[0].float() * kv[1][:, None]
    close(stored, keys, 0.07)
    q = randn(2, HEADS, 128).round().to(torch.float8_e4m3fn)
    weights = randn(2, HEADS, dtype=torch.float32)
    got = deep_gemm.fp8_mqa_logits(
        q, kv, GAIN * weights, ints([0, 8]), ints([5, KEYS]), clean_logits=False
    )
    wanted = scores(q.cpu().float(), weights, stored.cpu())
    close_but_for_rounding(got[0, :5], wanted[0, :5])
    close_but_for_rounding(got[1, 8:], wanted[1, 8:])


def case_hadamard():
    from sglang.kernels.ops.quantization.hadamard import hadamard_transform

    rows = randn(3, 128)
    signs = [[(-1.0) ** (row & column).bit_count() for column in range(128)] for row in range(128)]
    close(hadamard_transform(rows, scale=0.1), 0.1 * rows.cpu().float() @ torch.tensor(signs))


def case_layer_norm():
    from flashinfer.norm import layernorm

    keys = randn(3, 128)
    gains, biases = randn(2, 128, dtype=torch.float32)
    wanted = normed(keys - keys.mean(-1, keepdim=True), gains) + biases.cpu()
    close(layernorm(keys, gains, biases, EPS), wanted)
