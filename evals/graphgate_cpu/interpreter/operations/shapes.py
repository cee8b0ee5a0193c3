"""Operations that make or rearrange whole tensors, and their product."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from graphgate_cpu.interpreter import numbers
from graphgate_cpu.interpreter.ir import Operation
from graphgate_cpu.interpreter.numbers import Array, spread
from graphgate_cpu.interpreter.operations.arithmetic import Function, with_rounding


def _range(operation: Operation) -> Function:
    values = np.arange(operation.number("start"), operation.number("end"), dtype=np.int32)[None]
    return lambda: values


def _splat(operation: Operation) -> Function:
    shape = (-1,) + (1,) * len(operation.types[-1].shape)
    return lambda scalars: scalars.reshape(shape)


def _expand_dims(operation: Operation) -> Function:
    index = (slice(None),) * (1 + operation.number("axis")) + (None,)
    return lambda values: values[index]


def _reshape(operation: Operation) -> Function:
    source = operation.types[0].shape
    target = operation.types[-1].shape
    return lambda values: spread(values, source).reshape(-1, *target)


def _transpose(operation: Operation) -> Function:
    order = re.findall(r"array<i32: ([^>]*)>", operation.text)[0]
    axes = [0] + [int(axis) + 1 for axis in order.split(",")]
    return lambda values: values.transpose(axes)


def _join(left: Array, right: Array) -> Array:
    return np.stack(np.broadcast_arrays(left, right), axis=-1)


def _gather(operation: Operation) -> Function:
    shape = operation.types[0].shape
    axis = operation.number("axis")

    def gather(values: Array, indices: Array) -> Array:
        return np.take_along_axis(spread(values, shape), indices % shape[axis], axis + 1)

    return gather


def _histogram(operation: Operation) -> Function:
    shape = operation.types[0].shape
    bins = np.arange(operation.types[-1].shape[0])

    def count(values: Array, mask: Array | None = None) -> Any:
        hits = spread(values, shape)[..., None] == bins
        if mask is not None:
            hits = hits & mask[..., None]
        return hits.sum(axis=1, dtype=np.int32)

    return count


def _dot(operation: Operation) -> Function:
    """Multiply in full precision, where a GPU may take only the first 10 bits of a float32."""
    left_type, right_type, result_type = operation.types
    dtype = numbers.held_as(result_type.element)

    def dot(left: Array, right: Array, total: Array) -> Any:
        left = spread(left, left_type.shape)
        right = spread(right, right_type.shape)
        if dtype.kind == "f":
            return left @ right + total
        exact = left.astype(np.float64) @ right.astype(np.float64)  # integers have no BLAS
        return exact.astype(dtype) + total

    return with_rounding(dot, result_type.element)


OPERATIONS: dict[str, Callable[[Operation], Function]] = {
    "tt.broadcast": lambda _operation: lambda values: values,
    "tt.dot": _dot,
    "tt.expand_dims": _expand_dims,
    "tt.gather": _gather,
    "tt.histogram": _histogram,
    "tt.join": lambda _operation: _join,
    "tt.make_range": _range,
    "tt.reshape": _reshape,
    "tt.splat": _splat,
    "tt.split": lambda _operation: lambda pairs: (pairs[..., 0], pairs[..., -1]),
    "tt.trans": _transpose,
    "tt.unsplat": lambda _operation: lambda values: values.reshape(-1),
}
