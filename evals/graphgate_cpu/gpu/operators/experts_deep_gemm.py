"""DeepGEMM's grouped products, in which each group of rows meets one expert's matrix."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.operators.experts_settings import Alignment
from graphgate_cpu.gpu.operators.fp8_matmuls import Scaled, as_deep_gemm_reads
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels.recorder import kept_whole

Tile = tuple[int, int]  # how many rows and columns share a scale
_OF_ROWS = (1, 128)
_OF_WEIGHTS = (128, 128)


def _part(operand: Tensor | Scaled, index: Any, tile: Tile) -> Tensor:
    """Return the values that a slice of an operand stands for."""
    if isinstance(operand, Tensor):
        return operand[index].float()
    values, scales = operand
    return as_deep_gemm_reads((values[index], scales[index]), tile)


def _runs(grouped_layout: Tensor, alignment: int) -> Iterator[tuple[int, slice]]:
    """Yield each expert with its rows. The kernel asks only each block's first row whose it is."""
    experts, blocks = torch.unique_consecutive(grouped_layout[::alignment], return_counts=True)
    start = 0
    for expert, count in zip(experts.tolist(), blocks.tolist(), strict=True):
        end = start + count * alignment
        if expert >= 0:
            yield expert, slice(start, end)
        start = end


@kept_whole
def _multiply_runs(
    a: Any, b: Any, d: Tensor, grouped_layout: Tensor, alignment: int, tiles: tuple[Tile, Tile]
) -> None:
    for expert, rows in _runs(grouped_layout, alignment):
        d[rows] = _part(a, rows, tiles[0]) @ _part(b, expert, tiles[1]).T


@stands_in(
    "deep_gemm.m_grouped_fp8_gemm_nt_contiguous", "deep_gemm.m_grouped_bf16_gemm_nt_contiguous"
)
def contiguous(
    a: Tensor | Scaled,
    b: Tensor | Scaled,
    d: Tensor,
    grouped_layout: Tensor,
    *,
    recipe_a: Tile = _OF_ROWS,
    recipe_b: Tile = _OF_WEIGHTS,
) -> None:
    """Multiply rows that lie expert by expert, each expert's filled up to whole blocks."""
    _multiply_runs(a, b, d, grouped_layout, Alignment.rows, (recipe_a, recipe_b))


@stands_in("deep_gemm.fp8_m_grouped_gemm_nt_masked", "deep_gemm.m_grouped_bf16_gemm_nt_masked")
@kept_whole
def masked(
    a: Tensor | Scaled,
    b: Tensor | Scaled,
    d: Tensor,
    masked_m: Tensor,
    expected_m: int,
    *,
    recipe_a: Tile = _OF_ROWS,
    recipe_b: Tile = _OF_WEIGHTS,
) -> None:
    """Multiply [expert, row, cell], of which each expert's first `masked_m` rows count."""
    for expert, count in enumerate(masked_m.tolist()):
        if count:
            rows = (expert, slice(count))
            d[rows] = _part(a, rows, recipe_a) @ _part(b, expert, recipe_b).T
