"""FlashAttention 3."""

import itertools
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("sgl_fa3.get_scheduler_metadata", "sgl_kernel.get_scheduler_metadata")
def get_scheduler_metadata(*_: Any, **__: Any) -> None:
    """Give no plan, as one only spreads the work over a GPU."""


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
    page_table: Any = None,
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
    scheduler_metadata: Any = None,
    num_splits: int = 0,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
    only_qv: bool = False,
    return_softmax_lse: bool = False,
    sinks: Tensor | None = None,
    out: Tensor | None = None,
) -> Any:
    unusual = (k, qv, rotary_cos, cache_batch_idx, cache_leftpad, q_descale, k_descale, sinks)
    refuse_if(any(given is not None for given in unusual), "this form of FlashAttention")
    refuse_if(attention_chunk or softcap or only_qv or return_softmax_lse, "this FlashAttention")
    if out is None:
        out = q.new_empty(*q.shape[:-1], v_cache.shape[-1])
    scale = softmax_scale or q.shape[-1] ** -0.5
    _attend(
        out,
        q,
        k_cache,
        v_cache,
        cu_seqlens_q,
        cache_seqlens,
        page_table,
        scale,
        causal,
        window_size,
    )
    return out


@stands_in("sgl_fa3.flash_attn_varlen_func", "sgl_kernel.flash_attn_varlen_func")
def flash_attn_varlen_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: tuple[int, int] = (-1, -1),
    out: Tensor | None = None,
    **others: Any,
) -> Any:
    for name in ("max_seqlen_q", "max_seqlen_k", "num_splits"):
        others.pop(name, None)
    for name, given in others.items():
        refuse_if(torch.is_tensor(given) or given, f"FlashAttention with {name}")
    if out is None:
        out = q.new_empty(*q.shape[:-1], v.shape[-1])
    scale = softmax_scale or q.shape[-1] ** -0.5
    _attend(out, q, k, v, cu_seqlens_q, cu_seqlens_k, None, scale, causal, window_size)
    return out


@kept_whole
def _attend(
    out: Tensor,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    query_starts: Tensor,
    lengths: Tensor,
    page_table: Tensor | None,
    scale: float,
    causal: bool,
    window_size: tuple[int, int],
) -> None:
    """Attend for each request. With no pages, `lengths` are where the requests' keys start."""
    left, right = window_size
    if causal:
        right = 0
    for request, (start, end) in enumerate(itertools.pairwise(query_starts.tolist())):
        if page_table is None:
            span = slice(*lengths[request : request + 2].tolist())
            keys = k[span]
            values = v[span]
        else:
            length = int(lengths[request])
            pages = page_table[request, : -(-length // k.shape[1])]
            keys = k[pages].flatten(0, 1)[:length]
            values = v[pages].flatten(0, 1)[:length]
        places = torch.arange(len(keys))
        behind = torch.arange(len(keys) - end + start, len(keys))[:, None] - places
        is_seen = ((behind <= left) | (left < 0)) & ((-behind <= right) | (right < 0))
        by_head = [rows.transpose(0, 1) for rows in (q[start:end], keys, values)]
        attended = torch.nn.functional.scaled_dot_product_attention(
            *by_head, is_seen, scale=scale, enable_gqa=True
        )
        out[start:end] = attended.transpose(0, 1)
