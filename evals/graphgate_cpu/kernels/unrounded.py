"""Keeps, beside an FP8 activation, the float32 value that it was rounded from.

A difference of 1e-7 turns some rounding the other way, and the next layers turn that into tenths
of a nat. So no limit could tell a fault from noise. With these values a quantised twin matches
transformers on the dequantised weights as closely as any other twin does.

A value is used only while the stored byte agrees with it. So a byte that has been overwritten,
clipped or copied elsewhere counts as it is. Weights have no such values.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

FP8 = torch.float8_e4m3fn
_LEAST_NORMAL = 2.0**-6
# Looking a byte up is seven times as quick as torch's own cast.
_OF_BYTES = torch.arange(256, dtype=torch.uint8, device="cpu").view(FP8).float()


def of_storage(tensor: Tensor, *, make: bool = False) -> np.ndarray | None:
    """Return the values kept for a tensor's whole storage, one for each byte."""
    notes = vars(tensor.untyped_storage())
    if make and "unrounded" not in notes:
        notes["unrounded"] = np.zeros(tensor.untyped_storage().nbytes(), np.float32)
    values: np.ndarray | None = notes.get("unrounded")
    return values


def beside(tensor: Tensor, *, make: bool = False) -> Tensor | None:
    """Return the values kept for a tensor of bytes, as a view with its shape and strides."""
    if tensor.itemsize != 1:
        return None
    values = of_storage(tensor, make=make)
    if values is None:
        return None
    offset = tensor.storage_offset()
    return torch.from_numpy(values).as_strided(tensor.shape, tensor.stride(), offset)


def worth_keeping(values: Any) -> Any:
    """Return an array or a tensor, or NaNs in its place if FP8 would lose nearly all of it.

    No healthy scale leaves every value that small, and keeping them would hide one that does.
    A NaN counts for nothing, as rows that nobody reads may never have been written.
    """
    if (abs(values) >= _LEAST_NORMAL).any():
        return values
    return values * np.nan


def keep(rounded: Tensor, values: Tensor) -> None:
    """Note the values that an FP8 tensor was rounded from. Tensors of other types have none."""
    if rounded.dtype != FP8:
        return
    place = beside(rounded, make=True)
    if place is not None:
        place.copy_(values)


def write(target: Tensor, values: Tensor, index: Any = ...) -> None:
    """Do `target[index] = values`. For FP8, saturate as a GPU does, and keep the values."""
    if target.dtype != FP8:
        target[index] = values.to(target.dtype)
        return
    largest = torch.finfo(FP8).max
    values = values.float().clamp(-largest, largest)
    target.view(torch.uint8)[index] = values.to(FP8).view(torch.uint8)
    place = beside(target, make=True)
    if place is not None:
        place[index] = worth_keeping(values)


def chosen(stored: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return each kept value that could have been rounded to the stored one, or else the latter."""
    return np.where(np.abs(kept - stored) <= np.abs(stored) / 15 + 2.0**-9, kept, stored)


def read(tensor: Tensor, index: Any = ...) -> Tensor:
    """Return `tensor[index]` in float32, as it was before it was rounded."""
    if tensor.dtype != FP8:
        return tensor[index].float()
    patterns = tensor.view(torch.uint8)[index]
    stored = _OF_BYTES.index_select(0, patterns.flatten().int()).view(patterns.shape)
    kept = beside(tensor)
    if kept is None:
        return stored
    return stored.copy_(torch.from_numpy(chosen(stored.numpy(), kept[index].numpy())))
