"""FlashAttention 3, which SGLang 0.5.23 has in sgl_kernel, and FlashAttention 4."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu import attending
from graphgate_cpu.gpu.attending import Operands, Scoring
from graphgate_cpu.gpu.flash_batches import Batch, Descales, run, scale_of
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if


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
    requests_and_length = q.shape[:2]
    has_one_length = cu_seqlens_q is None
    if has_one_length:
        has_more = qv is not None or out is not None or return_softmax_lse
        refuse_if(has_more, "FlashAttention on requests of one length, with more than queries")
        requests, max_seqlen_q = requests_and_length
        cu_seqlens_q = torch.arange(requests + 1) * max_seqlen_q
        q = q.flatten(0, 1)
    if max_seqlen_q is None:
        raise ValueError("FlashAttention 3 was given cu_seqlens_q without max_seqlen_q")
    operands = Operands(q, k_cache, v_cache, qv)
    scoring = Scoring(scale_of(softmax_scale, operands), causal, *window_size, softcap, sinks)
    batch = Batch(cu_seqlens_q, max_seqlen_q, cache_seqlens, page_table)
    descales = Descales(q_descale, k_descale, v_descale)
    result = run(operands, scoring, batch, descales, out, with_log_sums=return_softmax_lse)
    if has_one_length:
        return result.unflatten(0, requests_and_length)
    return result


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
    if max_seqlen_q is None or max_seqlen_k is None:
        raise ValueError("FlashAttention 3's varlen function lacks max_seqlen_q or max_seqlen_k")
    refuse_if(page_table is not None, "FlashAttention's varlen function on pages")
    refuse_if(attention_chunk or only_qv, "FlashAttention in chunks, or without keys")
    operands = Operands(q, k, v, qv)
    scoring = Scoring(scale_of(softmax_scale, operands), causal, *window_size, softcap, sinks)
    batch = Batch(
        cu_seqlens_q, max_seqlen_q, seqused_k, None, cu_seqlens_k, max_seqlen_k, seqused_q
    )
    descales = Descales(q_descale, k_descale, v_descale)
    return run(operands, scoring, batch, descales, out, with_log_sums=return_softmax_lse)


@stands_in("sglang.flash_attn_varlen_func")
def flash_attention_4(
    *,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor | None,
    max_seqlen_q: int | None,
    max_seqlen_k: int | None,
    seqused_q: Tensor | None,
    seqused_k: Tensor | None,
    page_table: Tensor | None,
    softmax_scale: float | None,
    causal: bool,
    window_size: tuple[int | None, int | None],
    learnable_sink: Tensor | None,
    softcap: float | None,
    num_splits: int,
    pack_gqa: bool | None,
    return_lse: bool,
    out: Tensor | None = None,
    **others: Any,
) -> Any:
    """Attend as the library that SGLang carries in CuTe's language. None is a window's no limit."""
    for name, given in others.items():
        refuse_if(given is not None, f"FlashAttention 4 with {name}")
    reaches = []
    for reach in window_size:
        refuse_if(reach is not None and reach < 0, "FlashAttention 4 with a shifted window")
        reaches.append(attending.NO_LIMIT if reach is None else reach)
    left, right = reaches
    operands = Operands(q, k, v)
    scoring = Scoring(
        scale_of(softmax_scale, operands), causal, left, right, softcap, learnable_sink
    )
    batch = Batch(
        cu_seqlens_q, max_seqlen_q, seqused_k, page_table, cu_seqlens_k, max_seqlen_k, seqused_q
    )
    return run(operands, scoring, batch, Descales(None, None, None), out, with_log_sums=return_lse)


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
