"""Stands in for the kernels around DeepSeek-V4.1's indexer: its cache, and a decode step's scores.

On a GPU an index key is 68 bytes of FP4. Here each of those bytes is a cell of 8, so SGLang's own
arithmetic on pages holds, and a row has room for the key in float32.
"""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.kernels.recorder import kept_whole

CELL = torch.int64
_KEY_SIZE = 128


def _keys(table: Tensor, page_size: int) -> Tensor:
    """View a layer's pages as [slot, key]."""
    return table.view(torch.float32).view(len(table) * page_size, -1)[:, :_KEY_SIZE]


def store_keys(input: Tensor, cache: Tensor, loc: Tensor, *, page_size: int, rne: bool) -> None:
    """Store index keys, with no rounding."""
    _keys(cache, page_size)[loc] = input.float()


def read_keys(pool: Any, layer_id: int, slots: Tensor) -> Tensor:
    """Return the index keys at these slots."""
    table = pool.index_k_with_scale_buffer[layer_id - pool.start_layer]
    return _keys(table, pool.page_size)[slots]


def reduce_heads(scores: Tensor, weights: Tensor) -> Tensor:
    """Add up the positive scores of [query, head, key] by their heads' weights."""
    return torch.bmm(weights[:, None], scores.relu())[:, 0].float()


def decode_scores(
    q: Tensor, weights: Tensor, slots: Tensor, lens: Tensor, table: Tensor, page_size: int
) -> Tensor:
    """Score the first `lens` slots of each query, and give the others minus infinity."""
    scores = torch.full(slots.shape, -torch.inf)
    _score_into(scores, q, weights, slots, lens, _keys(table, page_size))
    return scores


@kept_whole
def _score_into(
    scores: Tensor, q: Tensor, weights: Tensor, slots: Tensor, lens: Tensor, keys: Tensor
) -> None:
    for query, length in enumerate(lens.tolist()):
        by_head = q[query] @ keys.index_select(0, slots[query, :length]).T
        scores[query, :length] = weights[query] @ by_head.relu_()
