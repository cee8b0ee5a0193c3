"""Stands in for FlashMLA's sparse attention, in which each query lists the rows that it reads.

A row is both key and value. `attend` takes the caches of kernels/deepseek_v4.py.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.kernels.recorder import kept_whole

_QUERIES = 64  # that attend at once. More of them would each score many rows that they do not list


@dataclass(frozen=True)
class Listing:
    """The rows of one cache that each query attends to."""

    read: Callable[[Tensor], Tensor]  # gives the rows in some slots, in float32
    slots: Tensor  # [query, place]. One below 0 is left out
    lengths: Tensor  # how many of each query's places count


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
    mixed: Tensor,
    q: Tensor,
    caches: list[tuple[Tensor, Tensor, Tensor]],
    scale: float,
    sink: Tensor,
) -> None:
    listings = []
    for cache, slots, lengths in caches:
        rows = cache.flatten(0, 2)[:, : mixed.shape[-1]]
        listings.append(Listing(functools.partial(rows.index_select, 0), slots, lengths))
    attend_to_listed(mixed, q, listings, scale, sink)


def attend_to_listed(
    mixed: Tensor, q: Tensor, listings: list[Listing], scale: float, sink: Tensor | None
) -> None:
    """Attend from [query, head, cell] into `mixed`. A row's first cells are its value."""
    if sink is None:  # one this low takes weight only from a query that lists no row
        sink = torch.full(q.shape[1:2], torch.finfo(torch.float32).min)
    for start in range(0, len(q), _QUERIES):
        block = slice(start, start + _QUERIES)
        rows = []
        counts = []
        for listing in listings:
            distinct, count = _count_listed(listing.slots[block], listing.lengths[block])
            rows.append(listing.read(distinct))
            counts.append(count)
        queries = scale * q[block].float()
        results = _mix(queries, torch.cat(rows), torch.cat(counts, -1), sink)
        mixed[block] = results[..., : mixed.shape[-1]]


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
