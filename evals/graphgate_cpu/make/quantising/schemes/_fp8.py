"""What the schemes share that store a weight as FP8, with a scale for each tile."""

import torch
from torch import Tensor
from torch.nn import functional

FP8 = torch.float8_e4m3fn
LARGEST = torch.finfo(FP8).max


def scales_of(weight: Tensor, tile: tuple[int, int]) -> Tensor:
    """Return, for each tile of a weight, the scale with which it just fits FP8's range."""
    return functional.max_pool2d(weight.abs()[None], tile, ceil_mode=True)[0] / LARGEST


def as_powers_of_two(scales: Tensor) -> Tensor:
    """Round scales up to powers of two, which is all that the format UE8M0 can hold."""
    return scales.log2().ceil().exp2()


def rounded(weight: Tensor, scales: Tensor, tile: tuple[int, int]) -> tuple[Tensor, Tensor]:
    """Return a weight in FP8 under these scales, and the values that this stands for."""
    rows, columns = weight.shape[-2:]
    spread = scales.repeat_interleave(tile[0], -2).repeat_interleave(tile[1], -1)
    spread = spread[..., :rows, :columns]
    stored = (weight / spread).to(FP8)
    return stored, stored.float() * spread
