"""Stands in for the kernel that reads Engram's tables at their addresses in host memory."""

import ctypes

import torch
from torch import Tensor

from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


def gather(
    weight_ptr: int,
    scale_ptr: int,
    ids: Tensor,
    out: Tensor,
    dim: int,
    block_size: int,
    row_lo: int = 0,
    row_hi: int = 2**62,
    *,
    sort_ids: bool = False,
    mxfp4: bool = False,
) -> Tensor:
    """Look up scaled FP8 rows. The table starts at `row_lo`, and an id outside it gives zeros."""
    refuse_if(mxfp4, "Engram tables in MXFP4")
    blocks = out.view(len(out), dim // block_size, block_size)
    _gather_into(blocks, ids, weight_ptr, scale_ptr, row_lo, row_hi)
    return out


@kept_whole
def _gather_into(
    blocks: Tensor, ids: Tensor, weight_ptr: int, scale_ptr: int, row_lo: int, row_hi: int
) -> None:
    blocks.zero_()
    is_held = (ids >= row_lo) & (ids < row_hi)
    rows = ids[is_held] - row_lo
    if not len(rows):
        return
    _, count, size = blocks.shape
    weights = _rows_at(weight_ptr, rows, count * size).view(torch.float8_e4m3fn).float()
    scales = _rows_at(scale_ptr, rows, count).view(torch.float8_e8m0fnu).float()
    blocks[is_held] = (weights.view(-1, count, size) * scales[..., None]).to(blocks.dtype)


def _rows_at(address: int, rows: Tensor, row_bytes: int) -> Tensor:
    """Copy some rows of a table of bytes, of which only the address is known."""
    memory = (ctypes.c_uint8 * ((int(rows.max()) + 1) * row_bytes)).from_address(address)
    return torch.frombuffer(memory, dtype=torch.uint8).view(-1, row_bytes)[rows]
