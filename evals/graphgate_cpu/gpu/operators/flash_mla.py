"""Sparse latent attention, in FlashMLA and in TensorRT-LLM. Each query lists the rows it reads.

They give no sums of scores, which only context parallelism reads.
"""

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import note_call, stands_in
from graphgate_cpu.kernels import packings, refuse_if, unrounded
from graphgate_cpu.kernels.packed_rows import PackedRows
from graphgate_cpu.kernels.recorder import kept_whole
from graphgate_cpu.kernels.sparse_attention import Listing, attend_to_listed

_PARTS = 148  # into which a schedule cuts the work
_WINDOW = 128  # the places of TensorRT-LLM's lists that are in the window's cache
_BY_BYTES = {each.data_bytes + each.scale_bytes: each for each in packings.LATENTS.values()}


@stands_in("flash_mla.FlashMLASchedMeta")
@dataclass
class Schedule:
    """How the work is spread over a GPU, which changes no result."""

    tile_scheduler_metadata: Tensor | None = None
    num_splits: Tensor | None = None

    def __post_init__(self) -> None:
        note_call("flash_mla.FlashMLASchedMeta")


@stands_in("flash_mla.get_mla_metadata")
def empty_schedule() -> tuple[Schedule, None]:
    return Schedule(), None


@stands_in("flash_mla.sparse_decode_num_sm_parts")
def count_parts(b: int, s_q: int, h_q: int) -> int:
    return _PARTS


@stands_in("jit.dpsk_v4_flashmla_sched_meta.flashmla_sched_meta")
def fill_schedule(_template: Any, parts: Tensor, splits: Tensor, *_sizes: Any) -> None:
    parts.zero_()
    splits.zero_()


def _listing(read: Any, slots: Tensor, lengths: Tensor | None) -> Listing:
    if lengths is None:
        lengths = torch.full((len(slots),), slots.shape[-1])
    return Listing(read, slots.flatten(1), lengths)


def _attend(
    out: Tensor, q: Tensor, listings: list[Listing], scale: float, sink: Tensor | None
) -> None:
    """Attend, and work out only once the heads of zeros with which SGLang pads its own."""
    if q.dtype == unrounded.FP8:
        q = unrounded.read(q)
    is_padding = (q.amax((0, 2)) == 0) & (q.amin((0, 2)) == 0)
    if sink is not None:
        sink = sink[: q.shape[1]]  # a draft's is padded, though its heads are not
        is_padding &= sink == sink[-1]
    padding = int(is_padding.flip(0).cumprod(0).sum())
    heads = q.shape[1] - max(0, padding - 1)
    if sink is not None:
        sink = sink[:heads]
    attend_to_listed(out[:, :heads], q[:, :heads], listings, scale, sink)
    out[:, heads:] = out[:, heads - 1 : heads]


@stands_in("flash_mla.flash_mla_with_kvcache")
def attend_to_pages(
    *,
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor | None,  # sparse attention reads neither this nor `cache_seqlens`
    cache_seqlens: Tensor | None,
    head_dim_v: int,
    tile_scheduler_metadata: Schedule,
    softmax_scale: float,
    causal: bool,
    is_fp8_kvcache: bool,
    indices: Tensor | None,
    attn_sink: Tensor | None,
    extra_k_cache: Tensor | None,
    extra_indices_in_kvcache: Tensor | None,
    topk_length: Tensor | None,
    extra_topk_length: Tensor | None,
    use_legacy: bool,
    kv_format: str | None,
    descale_q: Tensor | None,
    descale_k: Tensor | None,
) -> tuple[Tensor, None]:
    """Attend to rows of one or two packed caches, whose bytes a row say how they are packed."""
    refuse_if(indices is None or causal or not is_fp8_kvcache, "FlashMLA's dense attention")
    refuse_if(descale_q is not None or descale_k is not None, "FlashMLA with FP8 queries")
    refuse_if(q.shape[1] != 1, "FlashMLA with several queries a request")
    refuse_if(not use_legacy, "FlashMLA's caches in which scales lie among the data")
    caches = [(k_cache, indices, topk_length)]
    if extra_k_cache is not None:
        caches.append((extra_k_cache, extra_indices_in_kvcache, extra_topk_length))
    for cache, _slots, _lengths in caches:
        refuse_if(
            kv_format or cache.shape[-1] not in _BY_BYTES, "FlashMLA on DeepSeek-V3.2's cache"
        )
    out = q.new_empty(*q.shape[:-1], head_dim_v)
    _attend_to_pages(out[:, 0], q[:, 0], caches, softmax_scale, attn_sink)
    return out, None


@kept_whole
def _attend_to_pages(
    out: Tensor, q: Tensor, caches: list[Any], scale: float, sink: Tensor | None
) -> None:
    listings = []
    for cache, slots, lengths in caches:
        rows = PackedRows.in_pages(cache, cache.shape[1], _BY_BYTES[cache.shape[-1]])
        listings.append(_listing(rows.read, slots, lengths))
    _attend(out, q, listings, scale, sink)


@stands_in("flash_mla.flash_mla_sparse_fwd")
def attend_to_rows(
    q: Tensor,
    kv: Tensor,
    indices: Tensor,
    sm_scale: float,
    d_v: int = 512,
    attn_sink: Tensor | None = None,
    topk_length: Tensor | None = None,
    use_legacy: bool = False,
    return_log2_lse: bool | None = None,
) -> tuple[Tensor, None, None]:
    """Attend to rows that are not packed. A slot past the last of them is left out."""
    out = q.new_empty(*q.shape[:-1], d_v, dtype=torch.float32)
    _attend_to_rows(out, q, kv[:, 0], indices, topk_length, sm_scale, attn_sink)
    return out, None, None


@kept_whole
def _attend_to_rows(
    out: Tensor,
    q: Tensor,
    rows: Tensor,
    slots: Tensor,
    lengths: Tensor | None,
    scale: float,
    sink: Tensor | None,
) -> None:
    slots = slots.masked_fill(slots >= len(rows), -1)
    listing = _listing(functools.partial(unrounded.read, rows), slots, lengths)
    _attend(out, q, [listing], scale, sink)


@stands_in("flashinfer.trtllm_batch_decode_sparse_mla_dsv4")
def attend_to_window_and_compressed(
    *,
    query: Tensor,
    swa_kv_cache: Tensor,
    workspace_buffer: Tensor,
    sparse_indices: Tensor,
    compressed_kv_cache: Tensor,
    sparse_topk_lens: Tensor,
    seq_lens: Tensor,
    bmm1_scale: float,
    bmm2_scale: float,
    sinks: Tensor,
    kv_layout: str,  # with one head of keys, both layouts are the same
    backend: str = "auto",
    out: Tensor | None = None,
    cum_seq_lens_q: Tensor | None = None,
    max_q_len: int | None = None,
    multi_ctas_kv_counter_buffer: Tensor | None = None,
) -> Tensor:
    """Attend to rows in plain FP8. A query sees as much of the window as its position fills."""
    refuse_if(backend not in ("auto", "trtllm-gen"), f"FlashInfer's sparse attention by {backend}")
    refuse_if(bmm2_scale != 1, "TensorRT-LLM's sparse attention with a scale on its result")
    if cum_seq_lens_q is None:
        cum_seq_lens_q = torch.arange(len(query) + 1) * query.shape[1]
    if out is None:
        out = query.new_empty(query.shape, dtype=torch.float32)
    _attend_to_window_and_compressed(
        out.flatten(0, -3),
        query.flatten(0, -3),
        [swa_kv_cache.flatten(0, 2), compressed_kv_cache.flatten(0, 2)],
        (sparse_indices, sparse_topk_lens),
        (cum_seq_lens_q, seq_lens),
        bmm1_scale,
        sinks,
    )
    return out


@kept_whole
def _attend_to_window_and_compressed(
    out: Tensor,
    q: Tensor,
    caches: list[Tensor],
    lists: tuple[Tensor, Tensor],
    requests: tuple[Tensor, Tensor],
    scale: float,
    sink: Tensor,
) -> None:
    slots, lengths = lists
    query_bounds, sequence_lengths = requests
    before = (sequence_lengths - query_bounds[1:]).repeat_interleave(query_bounds.diff())
    seen = before + torch.arange(len(q)) + 1
    window, compressed = (functools.partial(unrounded.read, cache) for cache in caches)
    listings = [Listing(window, slots[:, :_WINDOW], seen)]
    if slots.shape[1] > _WINDOW:
        listings.append(Listing(compressed, slots[:, _WINDOW:], lengths - _WINDOW))
    _attend(out, q, listings, scale, sink)
