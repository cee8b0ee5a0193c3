"""Plain PyTorch in the place of the two kernels of SGLang's Triton attention backend.

Which cache rows a request reads, and under which mask, is still worked out by that backend.
A graph keeps each of these whole, as it would a GPU kernel.
"""

import itertools
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


@kept_whole
def extend(
    q_extend: Tensor,
    k_extend: Tensor,
    v_extend: Tensor,
    o_extend: Tensor,
    k_buffer: Tensor,
    v_buffer: Tensor,
    qo_indptr: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    custom_mask: Tensor | None,
    is_causal: bool,
    mask_indptr: Tensor,
    max_len_extend: int,
    k_scale: float,
    v_scale: float,
    sm_scale: float,
    *,
    logit_cap: float = 0.0,
    sliding_window_size: int = -1,
    sinks: Tensor | None = None,
    window_kv_offsets: Tensor | None = None,
    **others: Any,
) -> None:
    """Let a request's new tokens attend to its cached rows, and to each other as a mask allows."""
    _refuse_unusual(k_scale, v_scale, others)
    has_window = sliding_window_size > 0
    for request, (start, end) in enumerate(itertools.pairwise(qo_indptr.tolist())):
        slots = kv_indices[kv_indptr[request] : kv_indptr[request + 1]]
        cached = len(slots)
        new = end - start
        behind = torch.arange(cached, cached + new)[:, None] - torch.arange(cached + new)
        visible = torch.ones_like(behind, dtype=torch.bool)
        if custom_mask is not None:
            # A row of the mask also covers the cached tokens that have left the window.
            width = cached + new
            if has_window and window_kv_offsets is not None:
                width += int(window_kv_offsets[request])
            mask = custom_mask[mask_indptr[request] :][: new * width].view(new, width)
            visible[:, cached:] = mask[:, width - new :]
        elif is_causal:
            visible = behind >= 0
        if has_window:
            visible &= behind.abs() <= sliding_window_size
        keys = k_extend[start:end]
        values = v_extend[start:end]
        if cached:  # with none, MLA gives whole heads, which are not shaped like its cache's rows
            keys = torch.cat([_rows(k_buffer, slots), keys])
            values = torch.cat([_rows(v_buffer, slots), values])
        scores = _scores(q_extend[start:end], keys, sm_scale, logit_cap)
        o_extend[start:end] = _mix(scores.masked_fill(~visible, -torch.inf), values, sinks)


@kept_whole
def decode(
    q: Tensor,
    k_buffer: Tensor,
    v_buffer: Tensor,
    o: Tensor,
    kv_indptr: Tensor,
    kv_indices: Tensor,
    attn_logits: Tensor,
    attn_lse: Tensor,
    num_kv_splits: Tensor,
    max_kv_splits: int,
    sm_scale: float,
    k_scale: float,
    v_scale: float,
    *,
    logit_cap: float = 0.0,
    sinks: Tensor | None = None,
    **others: Any,
) -> None:
    """Let a request's one token attend to all the cached rows that are listed for it."""
    _refuse_unusual(k_scale, v_scale, others)
    kv_indices = _to_the_end_of_its_memory(kv_indices)
    for request in range(len(q)):
        slots = kv_indices[kv_indptr[request] : kv_indptr[request + 1]]
        scores = _scores(q[request, None], _rows(k_buffer, slots), sm_scale, logit_cap)
        o[request, None] = _mix(scores, _rows(v_buffer, slots), sinks)


def _to_the_end_of_its_memory(view: Tensor) -> Tensor:
    """Return all that a kernel can read from a view's address. EAGLE's graph keeps a short view."""
    cells = view.untyped_storage().nbytes() // view.element_size()
    return view.as_strided([cells - int(view.storage_offset())], [1])


def _refuse_unusual(k_scale: float, v_scale: float, others: dict[str, Any]) -> None:
    """Refuse what would change the result. The rest of `others` only spreads work over a GPU."""
    refuse_if(k_scale != 1 or v_scale != 1, "attention to a quantised cache")
    refuse_if(others.get("xai_temperature_len", -1) > 0, "Grok's attention")
    for name in ("score_mod", "lse_extend", "lse_out", "gate_sink", "block_boundaries"):
        refuse_if(others.get(name) is not None, f"attention with {name}")


def _rows(cache: Tensor, slots: Tensor) -> Tensor:
    """Return [slot, head, cell], from a cache that may be laid out in pages."""
    return cache.flatten(0, -3)[slots]


def _for_heads(rows: Tensor, heads: int) -> Tensor:
    """Repeat each KV head for the query heads that share it."""
    return rows.repeat_interleave(heads // rows.shape[1], dim=1)


def _scores(queries: Tensor, keys: Tensor, scale: float, cap: float) -> Tensor:
    """Return [head, query, key], kept softly below a positive `cap`."""
    scores = scale * torch.einsum("qhd,khd->hqk", queries, _for_heads(keys, queries.shape[1]))
    return cap * (scores / cap).tanh() if cap > 0 else scores


def _mix(scores: Tensor, values: Tensor, sinks: Tensor | None) -> Tensor:
    """Add the values up by the scores' softmax. A sink takes its share, and has no value."""
    total = scores.logsumexp(-1, keepdim=True)
    if sinks is not None:
        total = total.logaddexp(sinks[:, None, None])
    return torch.einsum("hqk,khd->qhd", (scores - total).exp(), _for_heads(values, len(scores)))
