"""Sparse latent attention, against the formula on the rows that each query lists."""

import torch

from cpu.gpu.cases.compressed_cache import empty_cache
from cpu.gpu.latents import EPS, PAGE, TURNS, attended, close_but_for_rounding, normed, rotated
from cpu.gpu.tensors import IS_REAL, close, ints, only_on, randn

SCALE = 0.05


def listed(*slots):
    return ints([[*row] + [-1] * (128 - len(row)) for row in slots])


def workspace():
    return torch.zeros(128 << 20 if IS_REAL else 1, dtype=torch.int8, device="cuda")


def filled_cache(layout):
    """Return a cache as FlashMLA takes it, and the latents of its slots 60 to 69."""
    from sglang.kernels.ops.attention.dsv4 import fused_k_norm_rope_flashmla
    from sglang.kernels.ops.attention.dsv4.kv_layout import KVLayout

    kv = randn(10, 512)
    weight = randn(512)
    positions = ints(range(10), torch.int64)
    cache = empty_cache(layout)
    slots = ints(range(60, 70))
    fused_k_norm_rope_flashmla(
        kv, weight, EPS, TURNS.to("cuda"), positions, slots, cache, PAGE, layout
    )
    row_bytes = KVLayout(layout).bytes_per_token
    pages = cache[:, : PAGE * row_bytes].view(2, PAGE, 1, row_bytes)
    return pages, rotated(normed(kv, weight), positions)


def scheduled(lengths):
    from sglang.kernels.ops.attention import flash_mla_interface
    from sglang.kernels.ops.attention.dsv4.flashmla_sched_meta import flashmla_sched_meta

    schedule = flash_mla_interface.get_mla_metadata()[0]
    parts = flash_mla_interface.sparse_decode_num_sm_parts(2, 1, 64)
    schedule.tile_scheduler_metadata = ints([[0] * 8] * parts)
    schedule.num_splits = ints([0] * 3)
    flashmla_sched_meta(
        schedule.tile_scheduler_metadata,
        schedule.num_splits,
        topk_length=lengths,
        block_size_n=64,
        fixed_overhead_num_blocks=5,
        topk=128,
        extra_topk=128,
    )
    return schedule


@only_on("1.0.1")
def case_packed_pages():
    from sglang.kernels.ops.attention.flash_mla_interface import flash_mla_with_kvcache

    window, in_window = filled_cache("v4")
    compressed, in_compressed = filled_cache("v4")
    q = randn(2, 1, 64, 512)
    q[:, :, 4:] = 0
    sink = randn(64, dtype=torch.float32)
    sink[6:] = 0
    lengths = ints([2, 3])
    out, _ = flash_mla_with_kvcache(
        q=q,
        k_cache=window,
        block_table=None,
        cache_seqlens=None,
        head_dim_v=512,
        tile_scheduler_metadata=scheduled(lengths),
        softmax_scale=SCALE,
        is_fp8_kvcache=True,
        indices=listed([61, 68, 62], [60, -1, 64])[:, None],
        topk_length=lengths,
        attn_sink=sink,
        extra_k_cache=compressed,
        extra_indices_in_kvcache=listed([69], [])[:, None],
    )
    first = torch.cat([in_window[[1, 8]], in_compressed[[9]]])
    close_but_for_rounding(out[0, 0], attended(q[0, 0], first, SCALE, sink))
    close_but_for_rounding(out[1, 0], attended(q[1, 0], in_window[[0, 4]], SCALE, sink))


def case_plain_rows():
    from sglang.kernels.ops.attention.flash_mla_interface import flash_mla_sparse_fwd

    q = randn(2, 64, 576)
    rows = randn(10, 1, 576)
    slots = listed([1, 8, 10, 2], [])[:, None]
    out, _, _ = flash_mla_sparse_fwd(q, rows, slots, SCALE, topk_length=ints([3, 1]))
    close(out[0], attended(q[0], rows[[1, 8], 0], SCALE))
    assert not out[1].any()


def case_window_and_compressed_rows():
    from flashinfer.mla import trtllm_batch_decode_sparse_mla_dsv4

    def in_fp8(*shape):
        return (4 * torch.randn(shape)).round().div(4).clamp(-3, 3).to("cuda", torch.float8_e4m3fn)

    q = in_fp8(2, 16, 512)
    window = in_fp8(1, 1, 256, 512)
    compressed = in_fp8(1, 1, 256, 512)
    sink = randn(16, dtype=torch.float32)
    out = trtllm_batch_decode_sparse_mla_dsv4(
        query=q,
        swa_kv_cache=window,
        workspace_buffer=workspace(),
        sparse_indices=torch.cat([listed([7, 3, 9], [7, 3, 9]), listed([5, 6], [5, 6])], 1),
        compressed_kv_cache=compressed,
        sparse_topk_lens=ints([129, 130]),
        seq_lens=ints([3]),
        bmm1_scale=SCALE,
        bmm2_scale=1.0,
        sinks=sink,
        kv_layout="HND",
        cum_seq_lens_q=ints([0, 2]),
        max_q_len=2,
    )
    for query, (in_window, in_compressed) in enumerate([([7, 3], [5]), ([7, 3, 9], [5, 6])]):
        rows = torch.cat([window[0, 0].float()[in_window], compressed[0, 0].float()[in_compressed]])
        close_but_for_rounding(out[query], attended(q[query].float(), rows, SCALE, sink))


def case_rows_that_trtllm_is_given():
    from flashinfer.decode import trtllm_batch_decode_with_kv_cache_mla

    q = randn(1, 1, 16, 576)
    pages = randn(2, 1, PAGE, 576)
    out = trtllm_batch_decode_with_kv_cache_mla(
        query=q,
        kv_cache=pages,
        workspace_buffer=workspace(),
        qk_nope_head_dim=128,
        kv_lora_rank=512,
        qk_rope_head_dim=64,
        block_tables=listed([70, 3, 9])[:, None],
        seq_lens=ints([2]),
        max_seq_len=2,
        sparse_mla_top_k=128,
        bmm1_scale=SCALE,
    )
    close(out[0, 0], attended(q[0, 0], pages.view(-1, 576)[[70, 3]], SCALE))
