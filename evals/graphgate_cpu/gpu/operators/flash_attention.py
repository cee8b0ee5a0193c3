"""FlashAttention 3, for requests that are laid end to end. SGLang 0.5.23 has it in sgl_kernel."""

import itertools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from graphgate_cpu.gpu import attending
from graphgate_cpu.gpu.attending import Operands, Result, Scoring
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


class _Batch(NamedTuple):
    """Where each request's rows lie. Keys are in pages, or else laid end to end."""

    query_starts: Tensor
    longest_query: int | None
    key_counts: Any
    page_table: Tensor | None
    key_starts: Any = None
    longest_key: int | None = None
    query_counts: Tensor | None = None


class _Descales(NamedTuple):
    """What FP8 operands are multiplied by: [request, head of keys]."""

    queries: Tensor | None
    keys: Tensor | None
    values: Tensor | None


@stands_in("sgl_fa3.get_scheduler_metadata", "sgl_kernel.get_scheduler_metadata")
def get_scheduler_metadata(batch_size: int, cache_seqlens: Tensor, **_sizes: Any) -> Tensor:
    """Give a blank schedule, as one only spreads the work over a GPU."""
    return cache_seqlens.new_zeros(batch_size + 1)


@stands_in("sgl_fa3.flash_attn_with_kvcache", "sgl_kernel.flash_attn_with_kvcache")
def flash_attn_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    qv: Tensor | None = None,
    rotary_cos: Tensor | None = None,
    rotary_sin: Tensor | None = None,
    cache_seqlens: Any = None,
    cache_batch_idx: Tensor | None = None,
    cache_leftpad: Tensor | None = None,
    page_table: Tensor | None = None,
    cu_seqlens_q: Any = None,
    cu_seqlens_k_new: Tensor | None = None,
    max_seqlen_q: int | None = None,
    rotary_seqlens: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    attention_chunk: int | None = None,
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    scheduler_metadata: Tensor | None = None,
    num_splits: int = 0,
    pack_gqa: bool | None = None,
    only_qv: bool = False,
    sm_margin: int = 0,
    return_softmax_lse: bool = False,
    sinks: Tensor | None = None,
    out: Tensor | None = None,
) -> Any:
    refuse_if(k is not None or rotary_cos is not None, "FlashAttention that appends to the cache")
    is_shifted = cache_batch_idx is not None or cache_leftpad is not None
    refuse_if(page_table is None or is_shifted, "FlashAttention on a cache that is not paged")
    refuse_if(attention_chunk or only_qv, "FlashAttention in chunks, or without keys")
    operands = Operands(q, k_cache, v_cache, qv)
    scoring = Scoring(_scale(softmax_scale, operands), causal, *window_size, softcap, sinks)
    batch = _Batch(cu_seqlens_q, max_seqlen_q, cache_seqlens, page_table)
    descales = _Descales(q_descale, k_descale, v_descale)
    return _run(operands, scoring, batch, descales, out, with_log_sums=return_softmax_lse)


@stands_in("sgl_fa3.flash_attn_varlen_func", "sgl_kernel.flash_attn_varlen_func")
def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int | None = None,
    max_seqlen_k: int | None = None,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    page_table: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: tuple[int, int] = (-1, -1),
    attention_chunk: int = 0,
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    only_qv: bool = False,
    sm_margin: int = 0,
    return_softmax_lse: bool = False,
    sinks: Tensor | None = None,
    out: Tensor | None = None,
) -> Any:
    refuse_if(page_table is not None, "FlashAttention's varlen function on pages")
    refuse_if(attention_chunk or only_qv, "FlashAttention in chunks, or without keys")
    operands = Operands(q, k, v, qv)
    scoring = Scoring(_scale(softmax_scale, operands), causal, *window_size, softcap, sinks)
    batch = _Batch(
        cu_seqlens_q, max_seqlen_q, seqused_k, None, cu_seqlens_k, max_seqlen_k, seqused_q
    )
    descales = _Descales(q_descale, k_descale, v_descale)
    return _run(operands, scoring, batch, descales, out, with_log_sums=return_softmax_lse)


@stands_in("sgl_kernel.merge_state_v2")
def merge_state_v2(
    v_a: Tensor,
    s_a: Tensor,
    v_b: Tensor,
    s_b: Tensor,
    v_merged: Tensor | None = None,
    s_merged: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Merge two results, whose log-sums are in nats."""
    out, log_sums = attending.merge(v_a, s_a, v_b, s_b)
    if v_merged is not None:
        out = v_merged.copy_(out)
    if s_merged is not None:
        log_sums = s_merged.copy_(log_sums)
    return out, log_sums


def _scale(given: float | None, operands: Operands) -> float:
    if given is not None:
        return given
    cells = operands.queries.shape[-1]
    if operands.latent_queries is not None:
        cells += operands.latent_queries.shape[-1]
    return float(cells**-0.5)


def _run(
    operands: Operands,
    scoring: Scoring,
    batch: _Batch,
    descales: _Descales,
    out: Tensor | None,
    *,
    with_log_sums: bool,
) -> Any:
    """Return the output, and with it the log-sums, by head, if they are wanted."""
    refuse_if(batch.query_starts is None, "FlashAttention on requests of one length")
    if not operands.queries.dtype == operands.keys.dtype == operands.values.dtype:
        raise TypeError("FlashAttention needs queries, keys and values of one type")
    if operands.queries.itemsize > 1:  # only its kernels for FP8 read them
        descales = _Descales(None, None, None)
    is_descaled = descales.keys is not None and operands.latent_queries is not None
    refuse_if(is_descaled, "FlashAttention on a scaled latent cache")
    result = attending.new_result(operands, out, with_log_sums=with_log_sums)
    _attend(result, operands, scoring, batch, descales)
    if result.log_sums is None:
        return result.out
    return result.out, result.log_sums.T.contiguous()


@kept_whole
def _attend(
    result: Result, operands: Operands, scoring: Scoring, batch: _Batch, descales: _Descales
) -> None:
    for request, (start, end) in enumerate(itertools.pairwise(batch.query_starts.tolist())):
        count = end - start
        if batch.query_counts is not None:
            count = int(batch.query_counts[request])
        attending.check_longest(count, batch.longest_query, "max_seqlen_q")
        key_rows = _key_rows(batch, request, page_size=operands.keys.shape[1])
        descaled = _descaled(scoring, descales, request)
        attending.attend(result, operands, descaled, slice(start, start + count), key_rows)


def _key_rows(batch: _Batch, request: int, page_size: int) -> tuple[Tensor, ...]:
    if batch.page_table is not None:
        count = int(batch.key_counts[request])
        return attending.in_pages(batch.page_table[request], page_size, count)
    start, end = batch.key_starts[request : request + 2].tolist()
    if batch.key_counts is not None:
        end = start + int(batch.key_counts[request])
    attending.check_longest(end - start, batch.longest_key, "max_seqlen_k")
    return (torch.arange(start, end),)


def _descaled(scoring: Scoring, descales: _Descales, request: int) -> Scoring:
    for descale in (descales.queries, descales.keys):
        if descale is not None:
            scoring = scoring._replace(scale=scoring.scale * descale[request])
    if descales.values is not None:
        scoring = scoring._replace(value_scale=descales.values[request])
    return scoring
