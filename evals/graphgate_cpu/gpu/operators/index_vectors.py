"""An indexer's queries and keys: in FP4 for DeepSeek-V4.1, and in FP8 for DeepSeek-V3.2 and GLM."""

import functools
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.operators import rotation
from graphgate_cpu.gpu.operators.compressed_cache import normed, rotated
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import packings, refuse_if, unrounded
from graphgate_cpu.kernels.packed_rows import PackedRows
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("jit.dpsk_v4_index_k_rope_pack.index_k")
@kept_whole
def store_fp4_keys(
    template: tuple[str, ...],
    keys: Tensor,
    weight: Tensor,
    turns: Tensor,
    positions: Tensor,
    slots: Tensor,
    cache: Tensor,
    eps: float,
) -> None:
    """Normalise and store each key whose slot is above 0, rotated as the first token of its row."""
    page_size, ratio = map(int, template[2:4])
    stored = (slots[: len(keys)] > 0).nonzero()[:, 0]
    values = rotated(normed(keys[stored], weight, eps), turns, positions[stored] // ratio * ratio)
    PackedRows.in_pages(cache, page_size, packings.FP4_INDEX).write(slots[stored], values)


@stands_in("jit.dpsk_v4_index_q_rope_pack.index_q_weights")
@kept_whole
def pack_fp4_queries(
    _template: Any,
    q: Tensor,
    turns: Tensor,
    positions: Tensor,
    out: Tensor,
    out_scales: Tensor,
    weights: Tensor,
    out_weights: Tensor,
    gain: float,
) -> None:
    rows = PackedRows.apart(out, out_scales, packings.FP4_INDEX)
    rows.write(rows.slots, rotated(q, turns, positions).flatten(0, 1))
    out_weights.copy_(weights * gain)


@functools.cache
def _hadamard_matrix(size: int) -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1], [1, -1]]), matrix)
    return matrix


@stands_in("jit.hadamard.hadamard_transform")
@kept_whole
def hadamard(_template: Any, x: Tensor, out: Tensor, scale: float) -> None:
    size = x.shape[-1]
    refuse_if(size & (size - 1), "a Hadamard transform whose size is no power of two")
    out.copy_(x.float() @ _hadamard_matrix(size) * scale)


def _store_fp8(cache: Tensor, slots: Tensor, keys: Tensor) -> None:
    packing = packings.FP8_INDEX
    page_size = cache.shape[1] // (packing.data_bytes + packing.scale_bytes)
    is_stored = slots >= 0
    PackedRows.in_pages(cache, page_size, packing).write(slots[is_stored], keys[is_stored])


@stands_in("jit.fused_store_index_k_cache.fused_store_index_k_cache")
@kept_whole
def store_fp8_keys(
    _template: Any, keys: Tensor, cache: Tensor, slots: Tensor, ranks: int = 1, _rank: int = 0
) -> None:
    refuse_if(ranks != 1, "index keys that are spread over ranks")
    _store_fp8(cache, slots, keys)


def _rotated_first(x: Tensor, table: Tensor, positions: Tensor) -> Tensor:
    """Rotate the first cells in pairs. A row of the table has the cosines, and then the sines."""
    x = x.to(torch.float32, copy=True)
    rotation.rotate(x.view(len(x), -1, x.shape[-1]), table, positions, is_neox=False)
    return x


@stands_in("jit.dpsk_v32_k_indexer_norm_rope_store_p64.forward")
@kept_whole
def prepare_and_store_fp8_keys(
    _template: Any,
    keys: Tensor,
    cache: Tensor,
    slots: Tensor,
    weight: Tensor,
    bias: Tensor,
    table: Tensor,
    positions: Tensor,
    eps: float,
) -> None:
    keys = torch.layer_norm(keys.float(), weight.shape, weight, bias, eps)
    _store_fp8(cache, slots, _rotated_first(keys, table, positions))


@stands_in("jit.dpsk_v4_main_q_indexer_rope_first_quant.forward")
@kept_whole
def prepare_fp8_queries(
    _template: Any,
    q: Tensor,
    out: Tensor,
    weights: Tensor,
    out_weights: Tensor,
    gain: float,
    table: Tensor,
    positions: Tensor,
) -> None:
    """Rotate and quantise the queries. Each head's weight takes its scale."""
    q = _rotated_first(q, table, positions)
    scale = packings.fp8_scale(q)
    unrounded.write(out, q / scale)
    out_weights.copy_(weights[..., None] * gain * scale)


@stands_in("flashinfer.layernorm")
def norm_keys(input: Tensor, gemma: Tensor, beta: Tensor, eps: float = 1e-6) -> Tensor:
    return torch.layer_norm(input.float(), gemma.shape, gemma, beta, eps).to(input.dtype)
