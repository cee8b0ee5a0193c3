"""TRT-LLM's kernels for attention, which FlashInfer ships, and which Blackwell takes by default."""

import itertools
from typing import Any, NamedTuple

import torch
from torch import Tensor

from graphgate_cpu.gpu import attending
from graphgate_cpu.gpu.attending import NO_LIMIT, Operands, Result, Scoring
from graphgate_cpu.gpu.operators import flash_mla
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


class _Batch(NamedTuple):
    """Where each request's rows lie. Keys are in pages, or else laid end to end."""

    query_starts: Tensor
    longest_query: int | None
    key_counts: Tensor
    longest_key: int
    block_tables: Tensor | None
    key_starts: Any = None


@stands_in("flashinfer.trtllm_batch_decode_with_kv_cache")
def decode(
    query: Tensor,
    kv_cache: tuple[Tensor, Tensor],
    workspace_buffer: Tensor,
    block_tables: Tensor,
    seq_lens: Tensor,
    max_seq_len: int,
    bmm1_scale: float | Tensor = 1.0,
    bmm2_scale: float | Tensor = 1.0,
    window_left: int = NO_LIMIT,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    *,
    sinks: Tensor | None = None,
    q_len_per_req: int | None = 1,
    max_q_len: int | None = None,
    cum_seq_lens_q: Any = None,
    skip_softmax_threshold_scale_factor: float | None = None,
    kv_cache_sf: Any = None,
    multi_ctas_kv_counter_buffer: Tensor | None = None,
) -> Tensor:
    _refuse_inexact(skip_softmax_threshold_scale_factor, kv_cache_sf)
    if q_len_per_req is not None:
        cum_seq_lens_q = torch.arange(0, len(query) + 1, q_len_per_req)
    operands = _by_token(query, kv_cache)
    scoring = Scoring(bmm1_scale, True, window_left, sinks=sinks, value_scale=bmm2_scale)
    result = attending.new_result(operands, out, with_log_sums=False)
    batch = _Batch(cum_seq_lens_q, max_q_len, seq_lens, max_seq_len, block_tables)
    _attend(result, operands, scoring, batch)
    return result.out


@stands_in("flashinfer.trtllm_batch_context_with_kv_cache")
def prefill(
    query: Tensor,
    kv_cache: tuple[Tensor, Tensor],
    workspace_buffer: Tensor,
    block_tables: Tensor,
    seq_lens: Tensor,
    max_q_len: int,
    max_kv_len: int,
    bmm1_scale: float | Tensor,
    bmm2_scale: float | Tensor,
    batch_size: int,
    cum_seq_lens_q: Tensor,
    cum_seq_lens_kv: Tensor,
    window_left: int = NO_LIMIT,
    out: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    *,
    sinks: Tensor | None = None,
    kv_cache_sf: Any = None,
    skip_softmax_threshold_scale_factor: float | None = None,
    causal: bool = True,
) -> Tensor:
    _refuse_inexact(skip_softmax_threshold_scale_factor, kv_cache_sf)
    refuse_if(window_left >= 0 and not causal, "TRT-LLM's window without a causal mask")
    operands = _by_token(query, kv_cache)
    scoring = Scoring(bmm1_scale, causal, window_left, sinks=sinks, value_scale=bmm2_scale)
    result = attending.new_result(operands, out, with_log_sums=False)
    batch = _Batch(cum_seq_lens_q[: batch_size + 1], max_q_len, seq_lens, max_kv_len, block_tables)
    _attend(result, operands, scoring, batch)
    return result.out


@stands_in("flashinfer.trtllm_ragged_attention_deepseek")
def prefill_without_pages(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    workspace_buffer: Tensor,
    seq_lens: Tensor,
    max_q_len: int,
    max_kv_len: int,
    bmm1_scale: float | Tensor,
    bmm2_scale: float | Tensor,
    o_sf_scale: float,  # only an FP4 output has a use for it
    batch_size: int,
    window_left: int,
    cum_seq_lens_q: Tensor,
    cum_seq_lens_kv: Tensor,
    enable_pdl: bool | None,
    is_causal: bool,
    return_lse: bool,
    *,
    skip_softmax_threshold_scale_factor: float | None = None,
    out: Tensor | None = None,
) -> Any:
    _refuse_inexact(skip_softmax_threshold_scale_factor, None)
    operands = Operands(query, key, value)
    scoring = Scoring(bmm1_scale, is_causal, window_left, value_scale=bmm2_scale)
    result = attending.new_result(operands, out, with_log_sums=return_lse)
    query_starts = cum_seq_lens_q[: batch_size + 1]
    batch = _Batch(
        query_starts, max_q_len, cum_seq_lens_kv.diff(), max_kv_len, None, cum_seq_lens_kv
    )
    _attend(result, operands, scoring, batch)
    return attending.in_base_2(result)


@stands_in("flashinfer.trtllm_batch_decode_with_kv_cache_mla")
def decode_latents(
    query: Tensor,
    kv_cache: Tensor,
    workspace_buffer: Tensor,
    qk_nope_head_dim: int,
    kv_lora_rank: int,
    qk_rope_head_dim: int,
    block_tables: Tensor,
    seq_lens: Tensor,
    max_seq_len: int,
    *,
    bmm1_scale: float | Tensor = 1.0,
    skip_softmax_threshold_scale_factor: float | None = None,
    enable_pdl: bool | None = None,
    return_lse: bool = False,
    multi_ctas_kv_counter_buffer: Tensor | None = None,
    sparse_mla_top_k: int = 0,
    sparse_mla_top_k_lens: Tensor | None = None,
    backend: str = "auto",
) -> Tensor:
    """Attend with [request, query, head, cell]. A key's first cells are its value.

    With `sparse_mla_top_k`, the table lists each query's own rows, and not its request's pages.
    """
    _refuse_inexact(skip_softmax_threshold_scale_factor, None)
    refuse_if(return_lse, "the log-sums of TRT-LLM's latent attention")
    refuse_if(sparse_mla_top_k_lens is not None, "TRT-LLM's latent attention with no rotated cells")
    requests, width = query.shape[:2]
    if sparse_mla_top_k:
        refuse_if(width != 1, "TRT-LLM's sparse attention with several queries a request")
        rows = kv_cache.flatten(0, -2)[:, None]
        slots = block_tables[..., :sparse_mla_top_k]
        out, _, _ = flash_mla.attend_to_rows(
            query[:, 0], rows, slots, float(bmm1_scale), kv_lora_rank, topk_length=seq_lens
        )
        return out[:, None]
    operands = _by_token(query.flatten(0, 1), (kv_cache, kv_cache[..., :kv_lora_rank]))
    result = attending.new_result(operands, None, with_log_sums=False)
    query_starts = torch.arange(requests + 1) * width
    batch = _Batch(query_starts, width, seq_lens, max_seq_len, block_tables)
    _attend(result, operands, Scoring(bmm1_scale, True), batch)
    return result.out.unflatten(0, (requests, width))


def _refuse_inexact(skip_threshold: float | None, block_scales: Any) -> None:
    refuse_if(skip_threshold, "attention that skips small weights")
    refuse_if(block_scales is not None, "attention to an FP4 cache")


def _by_token(query: Tensor, kv_cache: tuple[Tensor, Tensor]) -> Operands:
    """Return the operands for a cache of [page, head, token, cell]."""
    keys, values = kv_cache
    return Operands(query, keys.transpose(1, 2), values.transpose(1, 2))


@kept_whole
def _attend(result: Result, operands: Operands, scoring: Scoring, batch: _Batch) -> None:
    for request, (start, end) in enumerate(itertools.pairwise(batch.query_starts.tolist())):
        count = int(batch.key_counts[request])
        attending.check_longest(end - start, batch.longest_query, "max_q_len")
        attending.check_longest(count, batch.longest_key, "the longest that it was told of")
        key_rows: tuple[Tensor, ...]
        if batch.block_tables is None:
            key_rows = (batch.key_starts[request] + torch.arange(count),)
        else:
            key_rows = attending.in_pages(
                batch.block_tables[request], operands.keys.shape[1], count
            )
        attending.attend(result, operands, scoring, slice(start, end), key_rows)
