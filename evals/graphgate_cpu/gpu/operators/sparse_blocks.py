"""The choice of the blocks that sparse attention reads, in Qwen4 and MiniMax-M3."""

import math

from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


def _write_best(scores: Tensor, chosen: Tensor) -> None:
    """Write the places of the highest scores in rising order, and fill up with -1."""
    count = min(scores.shape[-1], chosen.shape[-1])
    chosen[..., :count] = scores.topk(count).indices.sort().values
    chosen[..., count:] = -1


@stands_in("jit.fast_topk.fast_topk")
@kept_whole
def fast_topk(
    _template: tuple[str, ...],
    score: Tensor,
    row_starts: Tensor | None,
    indices: Tensor,
    lengths: Tensor,
) -> None:
    starts = [0] * len(score) if row_starts is None else row_starts.tolist()
    for row, (start, length) in enumerate(zip(starts, lengths.tolist(), strict=True)):
        _write_best(score[row, start : start + length], indices[row])


@stands_in("jit.minimax_decode_topk.minimax_decode_topk")
@kept_whole
def minimax_decode_topk(
    _template: tuple[str, ...],
    score: Tensor,
    seq_lens: Tensor,
    topk_idx: Tensor,
    block_size: int,
    topk: int,
) -> None:
    """Choose each head's best blocks. The scores are [head, request, block]."""
    for request, length in enumerate(seq_lens.tolist()):
        blocks = math.ceil(length / block_size)
        _write_best(score[:, request, :blocks], topk_idx[:, request, :topk])


@stands_in("jit.minimax_store_kv_index.store_kv_index")
@kept_whole
def store_kv_index(
    template: tuple[str, ...],
    k: Tensor,
    v: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    idx_k: Tensor,
    idx_k_cache: Tensor,
    _idx_v: Tensor,
    _idx_v_cache: Tensor,
    indices: Tensor,
    num_kv_heads: int,
    heads_per_token: int,
) -> None:
    """Store keys and values, and the indexer's keys beside them."""
    refuse_if(k.dtype != k_cache.dtype, "storing the indexer's keys in FP8")
    refuse_if(heads_per_token != 2 * num_kv_heads + 1, "storing the indexer's values")
    row_bytes = int(template[0]) * num_kv_heads
    refuse_if(row_bytes != k.shape[1] * k.element_size(), "heads that do not fill a row of keys")
    k_cache[indices] = k
    v_cache[indices] = v
    idx_k_cache[indices] = idx_k
