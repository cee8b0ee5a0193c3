"""The choice of each query's best rows, and of its best blocks of rows, by an indexer's scores."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

_BLOCK = 8  # rows
_NO_BLOCK = torch.iinfo(torch.int32).max


def _best(scores: Tensor, lengths: Tensor, count: int, starts: Tensor | None = None) -> Tensor:
    """Return the places of the best of each row's `lengths` scores, in order, and then -1."""
    lengths = lengths.view(-1, 1)
    places = torch.arange(count).repeat(len(lengths), 1)
    has_choice = lengths[:, 0] > count
    if has_choice.any():
        columns = torch.arange(int(lengths.max()))
        is_past = columns >= lengths[has_choice]
        if starts is not None:
            columns = (columns + starts[has_choice, None]).masked_fill(is_past, 0)
        window = (
            scores[has_choice].gather(1, columns.expand_as(is_past)).float().nan_to_num(torch.inf)
        )
        chosen = window.masked_fill(is_past, -torch.inf).topk(count, sorted=False).indices
        places[has_choice] = chosen.sort().values
    return places.masked_fill(places >= lengths, -1)


def _slots(places: Tensor, pages: Tensor, page_size: int) -> Tensor:
    """Look each row's places up in its row of a page table."""
    page = pages.gather(1, places.clamp_min(0) // page_size)
    return (page * page_size + places % page_size).masked_fill(places < 0, -1)


@stands_in("jit.dpsk_v4_topk_v2.topk_plan", "jit.dpsk_v4_metadata.run")
def plan(_template: Any, lengths: Tensor, plan: Tensor, _setting: Any) -> None:
    """Plan nothing, as a plan only spreads the work over a GPU."""
    plan.zero_()


@stands_in("jit.dpsk_v4_topk_v2.topk_transform_paged")
@stands_in("jit.dpsk_v4_topk_bf16_small.topk_transform")
@kept_whole
def best_slots(
    _template: Any,
    scores: Tensor,
    lengths: Tensor,
    pages: Tensor | None,
    out: Tensor,
    page_size: int,
    _plan: Tensor | None = None,
    out_places: Tensor | None = None,
) -> None:
    """Write the slots of each row's best scores, or with no page table their places."""
    places = _best(scores, lengths, out.shape[1])
    if out_places is not None:
        out_places.copy_(places)
    if pages is None:
        out.copy_(places)
    else:
        out.copy_(_slots(places, pages, page_size))


@stands_in("jit.dpsk_v4_topk_v2.topk_transform_ragged")
@kept_whole
def best_places(
    _template: Any,
    scores: Tensor,
    lengths: Tensor,
    starts: Tensor | None,
    offsets: Tensor,
    out: Tensor,
) -> None:
    """Write the places of the best scores in each row's window, each with the row's offset."""
    places = _best(scores, lengths, out.shape[1], starts)
    out.copy_((places + offsets[:, None]).masked_fill(places < 0, -1))


@stands_in("jit.dpsk_v4_topk_v2.topk_transform_packed")
@kept_whole
def best_slots_of_requests(
    _template: Any,
    scores: Tensor,
    lengths: Tensor,
    starts: Tensor,
    pages: Tensor,
    out: Tensor,
    page_size: int,
    requests: Tensor | None,
) -> None:
    """Write the slots of the best scores in each row's window, by its request's pages."""
    if requests is not None:
        pages = pages[requests]
    out.copy_(_slots(_best(scores, lengths, out.shape[1], starts), pages, page_size))


@stands_in("sgl_kernel.fast_topk_transform_fused")
def best_slots_by_token(
    *,
    score: Tensor,
    lengths: Tensor,
    page_table_size_1: Tensor,
    cu_seqlens_q: Tensor,
    topk: int,
    row_starts: Tensor | None,
) -> Tensor:
    """Return the slots of each row's best scores. The requests' rows lie end to end."""
    out = score.new_empty(len(score), topk, dtype=torch.int32)
    requests = torch.searchsorted(cu_seqlens_q[1:], torch.arange(len(score)), right=True)
    best_slots_of_requests((), score, lengths, row_starts, page_table_size_1, out, 1, requests)
    return out


@stands_in("jit.deep_select_topk.topk")
def select(
    _template: Any,
    scores: Tensor,
    out_values: Tensor | None,
    out: Tensor,
    begin: Tensor | None,
    end: Tensor | None,
    offsets: Tensor | None,
    pages: Tensor | None,
    page_size: int,
    _count: int,
    _bytes: int,
    no_place: int,
    _no_value: float,
    _stops_at_nan: bool,
) -> None:
    """Write the places or slots of the best scores before each row's end, as DeepSelect does."""
    refuse_if(out_values is not None, "DeepSelect's values")
    refuse_if(begin is not None or end is None or no_place != -1, "DeepSelect with other bounds")
    refuse_if(offsets is not None and pages is not None, "DeepSelect with offsets and pages")
    if offsets is None:
        best_slots((), scores, end, pages, out, page_size)
    else:
        best_places((), scores, end, None, offsets, out)


@stands_in("jit.dpsk_v4_block_amax.amax8_varlen")
@kept_whole
def score_blocks(_template: Any, scores: Tensor, lengths: Tensor, out: Tensor, enough: int) -> None:
    """Give each block its best score, and each row's newest block infinity.

    A row with no more blocks than `enough` is left as it is.
    """
    counts = -(-lengths.view(-1, 1) // _BLOCK)
    blocks = torch.arange(int(counts.max()))
    scores = torch.nn.functional.pad(scores, (0, len(blocks) * _BLOCK - scores.shape[1]))
    best = scores.unflatten(1, (-1, _BLOCK)).amax(-1).masked_fill(blocks == counts - 1, torch.inf)
    written = out[:, : len(blocks)]
    written.copy_(torch.where((blocks < counts) & (counts > enough), best, written))


@stands_in("jit.dpsk_v4_candidate_block_table.transform")
@kept_whole
def sort_blocks(
    _template: Any, blocks: Tensor, lengths: Tensor, pages: Tensor, out: Tensor, page_size: int
) -> None:
    """Sort each row's chosen blocks in place, and write where they lie in the pool."""
    counts = -(-lengths.view(-1, 1) // _BLOCK)
    first = torch.arange(blocks.shape[1])
    ordered = blocks.masked_fill(blocks < 0, _NO_BLOCK).sort().values
    ordered = torch.where(counts <= len(first), first, ordered)
    is_none = (first >= counts) | (ordered == _NO_BLOCK)
    in_the_pool = _slots(ordered.masked_fill(is_none, -1), pages, page_size // _BLOCK)
    out.copy_(in_the_pool.masked_fill(is_none, _NO_BLOCK))
    blocks.copy_(ordered.masked_fill(is_none, _NO_BLOCK))
