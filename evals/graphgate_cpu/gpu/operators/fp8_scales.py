"""The layouts in which a GPU's libraries keep the scales of FP8 values."""

import torch
from torch import Tensor
from torch.nn import functional

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, unrounded

_MANTISSA_BITS = 23  # of float32. UE8M0 is the byte above them
_TMA_BYTES = 16  # the columns of DeepGEMM's scales start at multiples of this
_TILE_ROWS = 128  # FlashInfer swizzles scales in tiles of 128 by 4


def dequantised(values: Tensor, scales: Tensor, tile: tuple[int, int]) -> Tensor:
    """Return what FP8 matrices stand for, whose every tile has one float32 scale."""
    rows, columns = values.shape[-2:]
    wanted = (-(-rows // tile[0]), -(-columns // tile[1]))
    if scales.shape[-2:] != wanted:
        raise ValueError(f"{rows} by {columns} values need {wanted} scales, not {scales.shape}")
    spread = scales.repeat_interleave(tile[0], -2).repeat_interleave(tile[1], -1)
    return unrounded.read(values) * spread[..., :rows, :columns]


def exponents_of(scales: Tensor) -> Tensor:
    """Return float32 scales as UE8M0, which drops all but a power of two."""
    return (scales.contiguous().view(torch.int32) >> _MANTISSA_BITS).to(torch.uint8)


def from_exponents(exponents: Tensor) -> Tensor:
    """Return the float32 scales that bytes of UE8M0 stand for."""
    return (exponents.int() << _MANTISSA_BITS).view(torch.float32)


def packed(scales: Tensor) -> Tensor:
    """Return each row's scales as UE8M0, four to a word, and filled up with zeros."""
    exponents = functional.pad(exponents_of(scales), (0, -scales.shape[-1] % 4))
    return exponents.view(torch.int32)


def unpacked(words: Tensor, count: int) -> Tensor:
    """Return the first `count` scales of each row of packed words."""
    exponents = (words[..., None] >> torch.arange(0, 32, 8)) & 255
    return from_exponents(exponents.flatten(-2)[..., :count])


@stands_in("deep_gemm.get_tma_aligned_size")
def aligned_size(mn: int, element_size: int) -> int:
    step = _TMA_BYTES // element_size
    return -(-mn // step) * step


@stands_in("deep_gemm.get_mn_major_tma_aligned_tensor")
def in_aligned_columns(sf: Tensor) -> Tensor:
    *batch, rows, columns = sf.shape
    room = sf.new_zeros(*batch, columns, aligned_size(rows, sf.itemsize))
    return room.mT[..., :rows, :].copy_(sf)


@stands_in("deep_gemm.get_mn_major_tma_aligned_packed_ue8m0_tensor")
def packed_in_aligned_columns(sf: Tensor) -> Tensor:
    return in_aligned_columns(packed(sf))


@stands_in("flashinfer.block_scale_interleave")
def swizzled(unswizzled_sf: Tensor) -> Tensor:
    """Lay scales out tile by tile. Within a tile, rows that are 32 apart lie together."""
    refuse_if(unswizzled_sf.ndim != 2, "swizzling the scales of several matrices")
    rows, columns = unswizzled_sf.shape
    whole = functional.pad(unswizzled_sf, (0, -columns % 4, 0, -rows % _TILE_ROWS))
    tiles = whole.view(len(whole) // _TILE_ROWS, 4, 32, -1, 4)
    return tiles.transpose(1, 3).flatten()


def unswizzled(scales: Tensor, rows: int, columns: int) -> Tensor:
    """Return the matrix of scales that `swizzled` has laid out."""
    tiles = scales.view(-(-rows // _TILE_ROWS), -(-columns // 4), 32, 4, 4)
    return tiles.transpose(1, 3).flatten(0, 2).flatten(1)[:rows, :columns]
