"""Stands in for FlashMLA's sparse attention, in which each query lists the rows that it reads.

The caches are those of kernels/deepseek_v4.py. A row is both key and value.
"""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.kernels.recorder import kept_whole

_QUERIES = 64  # that attend at once. More of them would each score many rows that they do not list

# A cache, the slots that each query lists, and how many of those count.
_Listing = tuple[Tensor, Tensor, Tensor]


def attend(
    *,
    q: Tensor,
    k_cache: Tensor,
    head_dim_v: int,
    softmax_scale: float,
    indices: Tensor,
    topk_length: Tensor,
    attn_sink: Tensor,
    extra_k_cache: Tensor | None,
    extra_indices_in_kvcache: Tensor,
    extra_topk_length: Tensor,
    **_scheduling: Any,
) -> tuple[Tensor]:
    """Let each query attend to a sink, to rows of its window, and to compressed rows if any."""
    listings = [(k_cache, indices[:, 0], topk_length)]
    if extra_k_cache is not None:
        listings.append((extra_k_cache, extra_indices_in_kvcache[:, 0], extra_topk_length))
    mixed = q.new_zeros(*q.shape[:-1], head_dim_v)
    heads = q.shape[2]
    _attend_into(mixed[:, 0], q[:, 0], listings, softmax_scale, attn_sink[:heads])
    return (mixed,)


@kept_whole
def _attend_into(
    mixed: Tensor, q: Tensor, listings: list[_Listing], scale: float, sink: Tensor
) -> None:
    width = mixed.shape[-1]
    for start in range(0, len(q), _QUERIES):
        block = slice(start, start + _QUERIES)
        rows = []
        counts = []
        for cache, slots, lengths in listings:
            distinct, count = _count_listed(slots[block], lengths[block])
            rows.append(cache.flatten(0, 2)[:, :width].index_select(0, distinct))
            counts.append(count)
        queries = scale * q[block].float()
        mixed[block] = _mix(queries, torch.cat(rows), torch.cat(counts, -1), sink)


def _count_listed(slots: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Return the slots that any query lists, and how often each query lists each of them.

    Neighbouring queries share most of their rows, so each row is fetched once.
    """
    is_listed = (slots >= 0) & (torch.arange(slots.shape[-1]) < lengths.view(-1, 1))
    slots = (slots * is_listed).long()
    counts = torch.zeros(len(slots), int(slots.max()) + 1)
    counts.scatter_add_(1, slots, is_listed.float())
    distinct = counts.sum(0).nonzero()[:, 0]
    return distinct, counts.index_select(1, distinct)


def _mix(queries: Tensor, rows: Tensor, counts: Tensor, sink: Tensor) -> Tensor:
    """Attend from [query, head, cell] to rows, each as often as [query, row] counts it."""
    # A row of padding may hold NaN, which must spoil only the queries that list it.
    is_spoilt = ~rows.sum(-1).isfinite()
    bias = counts.log()
    if is_spoilt.any():
        rows[is_spoilt] = 0
        bias[is_spoilt & (counts > 0)] = torch.nan
    scores = (queries @ rows.T).add_(bias[:, None])
    sinks = sink.view(1, -1, 1).expand(len(queries), -1, 1)
    return torch.cat([scores, sinks], -1).softmax(-1)[..., :-1] @ rows
