"""How each type of Triton IR is held in NumPy: while it is computed with, and in memory.

A value is an array whose first axis is the programs that run together. Any axis may have length
1, for "the same all along". Integers are signed, and narrow floats are held as float32.
"""

from typing import Any

import numpy as np
import torch

from graphgate_cpu.interpreter.errors import UnsupportedError

Array = np.ndarray[Any, Any]
FP8 = "f8E4M3FN"
_WIDE = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "f32": np.float32,
    "f64": np.float64,
}
NARROW = {
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    FP8: torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
}
_BITS = {1: torch.int8, 2: torch.int16}
_UNSIGNED = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}


class Fp8Bytes(np.ndarray):
    """Bytes that a kernel handles as integers, with the unrounded FP8 values that they stand for.

    The result of any computation with them has none.
    """

    unrounded: Array | None = None

    def __getitem__(self, index: Any) -> Any:
        if self.unrounded is None:
            return super().__getitem__(index)
        return fp8_bytes(np.asarray(self)[index], self.unrounded[index])


def fp8_bytes(bits: Array, values: Array) -> Array:
    marked = bits.view(Fp8Bytes)
    marked.unrounded = np.broadcast_to(values, bits.shape)
    return marked


def unrounded_of(bits: Array) -> Array | None:
    return bits.unrounded if isinstance(bits, Fp8Bytes) else None


def _every_value(dtype: torch.dtype) -> Array:
    """Return what each pattern of bits means, indexed by the pattern."""
    patterns = torch.arange(256**dtype.itemsize, device="cpu").to(_BITS[dtype.itemsize])
    return np.asarray(patterns.view(dtype).float().numpy())


_VALUES = {element: _every_value(dtype) for element, dtype in NARROW.items()}


def held_as(element: str) -> np.dtype[Any]:
    """Return the type in which a value is computed with."""
    if element in NARROW:
        return np.dtype(np.float32)
    if element not in _WIDE:
        raise UnsupportedError(f"It uses the type {element}")
    return np.dtype(_WIDE[element])


def stored_as(element: str) -> np.dtype[Any]:
    """Return the type of a value's bits in memory."""
    if element in NARROW:
        return np.dtype(f"i{NARROW[element].itemsize}")
    return held_as(element)


def encoded(values: Array, element: str) -> Array:
    """Return values as memory holds them. As on a GPU, FP8 saturates, and ties go to even."""
    if element not in NARROW:
        return values
    dtype = NARROW[element]
    floats = torch.from_numpy(np.array(values, np.float32))
    if dtype.itemsize == 1:
        floats.clamp_(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return np.asarray(floats.to(dtype).view(_BITS[dtype.itemsize]).numpy())


def decoded(bits: Array, element: str) -> Array:
    if element not in NARROW:
        return bits
    return _VALUES[element].take(unsigned(bits))


def rounded(values: Array, element: str) -> Array:
    """Round floats to a type. FP8 is only clamped until it is stored: see unrounded.py."""
    values = values.astype(held_as(element), copy=False)
    if element == FP8:
        largest = torch.finfo(NARROW[FP8]).max
        return values.clip(-largest, largest)
    return decoded(encoded(values, element), element)


def unsigned(integers: Array) -> Array:
    return integers.view(_UNSIGNED[integers.itemsize])


def scalar(number: float, element: str) -> Array:
    """Return a number of Python's as a value. An integer keeps only the bits that fit."""
    if element == "i1":
        return np.array([bool(number)])
    if element.startswith("i"):
        return np.array([int(number) % 2**64], np.uint64).astype(held_as(element))
    return decoded(encoded(np.array([number], held_as(element)), element), element)


def spread(values: Array, shape: tuple[int, ...]) -> Array:
    """Return a value with every axis but the programs' at its full length."""
    if values.shape[1:] == shape:
        return values
    full = np.empty((len(values), *shape), values.dtype)
    full[...] = values
    return full
