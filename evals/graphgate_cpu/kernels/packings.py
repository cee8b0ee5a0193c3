"""The ways in which DeepSeek's kernels pack a vector into bytes of data and bytes of scales."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

_FP8 = torch.float8_e4m3fn
_LARGEST_FP8 = 448.0
_LARGEST_FP4 = 6.0
_FP4_SIZES = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
_FP4_VALUES = torch.cat([_FP4_SIZES, -_FP4_SIZES])  # by code
_FP4_MIDPOINTS = (_FP4_SIZES[1:] + _FP4_SIZES[:-1]) / 2
_LEAST = 1e-4  # the kernels' floor, of a scale or of a tile's largest value
_UNROTATED = 448  # cells of a latent, before its 64 rotated ones


@dataclass(frozen=True)
class Packing:
    """One way to pack vectors. Both functions take and give one vector a row."""

    width: int
    data_bytes: int
    scale_bytes: int
    pack: Callable[[Tensor], tuple[Tensor, Tensor]]
    unpack: Callable[[Tensor, Tensor], Tensor]


def _largest(values: Tensor, tile: int) -> Tensor:
    return values.unflatten(-1, (-1, tile)).abs().amax(-1)


def _each_cell(scales: Tensor, tile: int) -> Tensor:
    return scales.repeat_interleave(tile, -1)


def _exponents(scales: Tensor) -> Tensor:
    """Round scales up to powers of two, each as a byte that holds its biased exponent."""
    bits = scales.clamp_min(_LEAST).view(torch.int32)
    return ((bits + 0x7FFFFF) >> 23).to(torch.uint8)


def _powers(exponents: Tensor) -> Tensor:
    return (exponents.int() << 23).view(torch.float32)


def _fp8_bytes(values: Tensor) -> Tensor:
    return values.clamp(-_LARGEST_FP8, _LARGEST_FP8).to(_FP8).view(torch.uint8)


def _fp4_bytes(values: Tensor) -> Tensor:
    """Round to FP4, with ties to the even code, and put two codes in each byte."""
    sizes = values.abs()
    below = torch.bucketize(sizes, _FP4_MIDPOINTS, out_int32=True)
    above = torch.bucketize(sizes, _FP4_MIDPOINTS, out_int32=True, right=True)
    codes = torch.where(below & 1 == 0, below, above)
    codes += 8 * ((values < 0) & (codes > 0))
    return (codes[..., 0::2] | codes[..., 1::2] << 4).to(torch.uint8)


def _fp4_values(data: Tensor) -> Tensor:
    return _FP4_VALUES[torch.stack([data & 15, data >> 4], -1).flatten(-2).int()]


def _pack_fp8(values: Tensor, tile: int) -> tuple[Tensor, Tensor]:
    exponents = _exponents(_largest(values, tile) / _LARGEST_FP8)
    return _fp8_bytes(values / _each_cell(_powers(exponents), tile)), exponents


def _unpack_fp8(data: Tensor, scales: Tensor, tile: int) -> Tensor:
    return data.view(_FP8).float() * _each_cell(_powers(scales), tile)


def _pack_v4(values: Tensor) -> tuple[Tensor, Tensor]:
    data, exponents = _pack_fp8(values[:, :_UNROTATED], 64)
    rotated = values[:, _UNROTATED:].to(torch.bfloat16).view(torch.uint8)
    return torch.cat([data, rotated], -1), torch.nn.functional.pad(exponents, (0, 1))


def _unpack_v4(data: Tensor, scales: Tensor) -> Tensor:
    unrotated = _unpack_fp8(data[:, :_UNROTATED], scales[:, :-1], 64)
    return torch.cat([unrotated, data[:, _UNROTATED:].view(torch.bfloat16).float()], -1)


def _fp4_latent_scales(values: Tensor) -> Tensor:
    return (_largest(values, 16) / _LARGEST_FP4).clamp(2.0**-9, _LARGEST_FP8)


def nearest_fp4_latent(values: Tensor) -> Tensor:
    """Round latents to FP4 as an interpreted kernel does, which rounds no scale to FP8."""
    scales = _each_cell(_fp4_latent_scales(values), 16)
    return _fp4_values(_fp4_bytes(values / scales)) * scales


def _pack_fp4_latent(values: Tensor) -> tuple[Tensor, Tensor]:
    scales = _fp8_bytes(_fp4_latent_scales(values))
    return _fp4_bytes(values / _each_cell(scales.view(_FP8).float(), 16)), scales


def _unpack_fp4_latent(data: Tensor, scales: Tensor) -> Tensor:
    return _fp4_values(data) * _each_cell(scales.view(_FP8).float(), 16)


def _pack_fp4_index(values: Tensor) -> tuple[Tensor, Tensor]:
    exponents = _exponents(_largest(values, 32) / _LARGEST_FP4)
    return _fp4_bytes(values / _each_cell(_powers(exponents), 32)), exponents


def _unpack_fp4_index(data: Tensor, scales: Tensor) -> Tensor:
    return _fp4_values(data) * _each_cell(_powers(scales), 32)


def fp8_scale(values: Tensor) -> Tensor:
    """Return the one float32 scale that an indexer gives each of these vectors."""
    return values.abs().amax(-1, keepdim=True).clamp_min(_LEAST) / _LARGEST_FP8


def _pack_fp8_index(values: Tensor) -> tuple[Tensor, Tensor]:
    scale = fp8_scale(values)
    return _fp8_bytes(values / scale), scale.view(torch.uint8)


def _unpack_fp8_index(data: Tensor, scales: Tensor) -> Tensor:
    return data.view(_FP8).float() * scales.view(torch.float32)


FP4_INDEX = Packing(128, 64, 4, _pack_fp4_index, _unpack_fp4_index)
FP8_INDEX = Packing(128, 128, 4, _pack_fp8_index, _unpack_fp8_index)
# Of a latent, which is both key and value, by the name of SGLang's `KVLayout`.
LATENTS = {
    "V4": Packing(512, 576, 8, _pack_v4, _unpack_v4),
    "V41": Packing(
        512, 512, 16, functools.partial(_pack_fp8, tile=32), functools.partial(_unpack_fp8, tile=32)
    ),
    "V41_FP4": Packing(512, 256, 32, _pack_fp4_latent, _unpack_fp4_latent),
}
