"""DeepGEMM's scores of an indexer's queries against its keys, in FP8 or in FP4.

Where the real operator leaves a score unwritten, these give NaN, which any top-k would choose.
"""

from typing import Any, TypeAlias

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import indexer, refuse_if, unrounded
from graphgate_cpu.kernels.packed_rows import PackedRows
from graphgate_cpu.kernels.packings import FP4_INDEX, FP8_INDEX, Packing
from graphgate_cpu.kernels.recorder import kept_whole

_QUERIES = 32  # that are scored at once, so that their scores stay in a CPU's cache
_Queries: TypeAlias = Tensor | tuple[Tensor, Tensor | None]  # in FP8, or in FP4 with scales


def _data_and_scales(q: _Queries) -> tuple[Tensor, Tensor | None]:
    if isinstance(q, Tensor):
        return q, None
    return q


def _read(q: _Queries) -> tuple[Tensor, Packing]:
    """Return the queries as [query, head, cell], and the packing of the keys that go with them."""
    data, scales = _data_and_scales(q)
    if scales is None:
        return unrounded.read(data).flatten(0, -3), FP8_INDEX
    rows = PackedRows.apart(data, scales, FP4_INDEX)
    return rows.read(rows.slots).view(-1, data.shape[-2], FP4_INDEX.width), FP4_INDEX


def _unwritten(weights: Tensor, columns: int) -> Tensor:
    """Return a row of scores for each query, which starts at a multiple of 1,024 bytes."""
    return weights.new_full((len(weights), -(-columns // 256) * 256), torch.nan)[:, :columns]


def _scores(queries: Tensor, weights: Tensor, keys: Tensor) -> Tensor:
    return indexer.reduce_heads(queries @ keys.T, weights.float())


@stands_in("deep_gemm.fp8_mqa_logits")
def score_keys(
    q: _Queries,
    kv: tuple[Tensor, Tensor],
    weights: Tensor,
    cu_seq_len_k_start: Tensor,
    cu_seq_len_k_end: Tensor,
    clean_logits: bool = True,
    max_seqlen_k: int = 0,
    logits_dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Score each query's own run of keys. With `max_seqlen_k`, that run starts in column 0."""
    refuse_if(clean_logits, "index scores that are cleaned outside each query's keys")
    out = _unwritten(weights, max_seqlen_k or len(kv[0]))
    _score_keys(out, q, kv, weights, cu_seq_len_k_start, cu_seq_len_k_end, bool(max_seqlen_k))
    return out


@stands_in("deep_gemm.fp8_fp4_mqa_logits")
def score_keys_from_the_left(
    q: _Queries,
    kv: tuple[Tensor, Tensor],
    weights: Tensor,
    cu_seq_len_k_start: Tensor,
    cu_seq_len_k_end: Tensor,
    *widths: Any,
    logits_dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Do the same. Older releases take `clean_logits` before `max_seqlen_k`."""
    *is_cleaned, max_seqlen_k = widths
    bounds = (cu_seq_len_k_start, cu_seq_len_k_end)
    return score_keys(q, kv, weights, *bounds, any(is_cleaned), max_seqlen_k)


@kept_whole
def _score_keys(
    out: Tensor,
    q: _Queries,
    kv: tuple[Tensor, Tensor],
    weights: Tensor,
    starts: Tensor,
    ends: Tensor,
    is_from_the_left: bool,
) -> None:
    queries, packing = _read(q)
    rows = PackedRows.apart(*kv, packing)
    keys = rows.read(rows.slots)
    ends = ends.clamp_max(len(keys))
    for start in starts.unique().tolist():
        left = 0 if is_from_the_left else start
        for block in (starts == start).nonzero()[:, 0].split(_QUERIES):
            length = max(0, int(ends[block].max()) - start)
            scores = _scores(queries[block], weights[block], keys[start : start + length])
            is_past = torch.arange(length) + start >= ends[block, None]
            out[block, left : left + length] = scores.masked_fill(is_past, torch.nan)


@stands_in("deep_gemm.get_paged_mqa_logits_metadata")
def schedule(
    context_lens: Tensor, block_kv: int, num_sms: int, indices: Tensor | None = None
) -> Tensor:
    """Plan nothing, as a plan only spreads the work over a GPU."""
    return context_lens.new_zeros(num_sms + 1, 2)


@stands_in("deep_gemm.fp8_paged_mqa_logits", "deep_gemm.fp8_fp4_paged_mqa_logits")
def score_pages(
    q: _Queries,
    kv_cache: Tensor,
    weights: Tensor,
    context_lens: Tensor,
    block_table: Tensor,
    schedule_meta: Tensor,
    max_context_len: int,
    clean_logits: bool = False,
    indices: Tensor | None = None,  # it tells which queries may share a pass over their keys
    logits_dtype: torch.dtype = torch.float32,
) -> Tensor:
    """Score [request, query] against the first keys in that request's pages."""
    refuse_if(clean_logits, "index scores that are cleaned outside each query's keys")
    refuse_if(context_lens.ndim != 2, "index scores with one length for a request's queries")
    out = _unwritten(weights, max_context_len)
    _score_pages(out, q, kv_cache, weights, context_lens, block_table)
    return out


@kept_whole
def _score_pages(
    out: Tensor, q: _Queries, cache: Tensor, weights: Tensor, lengths: Tensor, pages: Tensor
) -> None:
    queries, packing = _read(q)
    page_size = cache.shape[1]
    rows = PackedRows.in_pages(cache, page_size, packing)
    each = lengths.shape[1]
    for request, its_lengths in enumerate(lengths):
        places = torch.arange(int(its_lengths.max()))
        keys = rows.read(pages[request, places // page_size] * page_size + places % page_size)
        block = slice(request * each, (request + 1) * each)
        scores = _scores(queries[block], weights[block], keys)
        out[block, : len(places)] = scores.masked_fill(places >= its_lengths[:, None], torch.nan)


@stands_in("deep_gemm.get_paged_sparse_mqa_logits_metadata")
def schedule_blocks(
    context_lens: Tensor,
    block_table: Tensor,
    indices: Tensor,  # as for `score_pages`
    page_kv: int,
    sparse_kv_block_indices: Tensor,
    qk_dtype: torch.dtype,
    sparse_block_kv: int,
) -> Tensor:
    """Return the first slot of each chosen block, or -1. Only `score_blocks` reads a schedule."""
    places = sparse_kv_block_indices.long() * sparse_block_kv
    is_none = (places < 0) | (places >= context_lens.view(-1, 1))
    pages = block_table.gather(1, places.masked_fill(is_none, 0) // page_kv)
    return (pages * page_kv + places % page_kv).masked_fill(is_none, -1)


@stands_in("deep_gemm.fp8_fp4_paged_sparse_mqa_logits")
def score_blocks(
    q: _Queries,
    kv_cache: Tensor,
    weights: Tensor,
    metadata: Tensor,
    num_max_sparse_blocks: int,
    sparse_block_kv: int,
) -> Tensor:
    """Score each query against its chosen blocks of keys, which are laid end to end."""
    out = _unwritten(weights, num_max_sparse_blocks * sparse_block_kv)
    _score_blocks(out, q, kv_cache, weights, metadata[: len(out)], sparse_block_kv)
    return out


@kept_whole
def _score_blocks(
    out: Tensor, q: _Queries, cache: Tensor, weights: Tensor, firsts: Tensor, block_size: int
) -> None:
    queries, packing = _read(q)
    rows = PackedRows.in_pages(cache, cache.shape[1], packing)
    for start in range(0, len(queries), _QUERIES):
        block = slice(start, start + _QUERIES)
        distinct, which = firsts[block].clamp_min(0).unique(return_inverse=True)
        keys = rows.read((distinct[:, None] + torch.arange(block_size)).flatten())
        scores = _scores(queries[block], weights[block], keys).unflatten(1, (-1, block_size))
        chosen = scores[torch.arange(len(scores))[:, None], which]
        out[block] = chosen.masked_fill(firsts[block, :, None] < 0, torch.nan).flatten(1)
