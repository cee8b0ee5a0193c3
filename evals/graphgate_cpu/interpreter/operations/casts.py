"""Operations that give a value its type: casts and constants."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from graphgate_cpu.interpreter import numbers
from graphgate_cpu.interpreter.errors import UnsupportedError
from graphgate_cpu.interpreter.ir import Operation
from graphgate_cpu.interpreter.numbers import Array, unsigned
from graphgate_cpu.interpreter.operations.arithmetic import Function, narrowed, signed


def to_integers(floats: Array, dtype: Any) -> Array:
    """Cut off the fractions. As on a GPU, what does not fit saturates, and NaN becomes 0."""
    limits = np.iinfo(dtype)
    integers = np.where(np.isnan(floats), 0, floats).astype(dtype)
    integers[floats >= float(limits.max)] = limits.max
    integers[floats <= float(limits.min)] = limits.min
    return integers


def _from_floats(operation: Operation) -> Function:
    dtype = numbers.held_as(operation.types[-1].element)
    width = max(dtype.itemsize, 4)  # a GPU converts to 32 bits at least, and then drops some
    kind = "u" if operation.name == "arith.fptoui" else "i"
    return lambda floats: to_integers(floats, f"{kind}{width}").astype(dtype)


def _from_integers(operation: Operation) -> Function:
    element = operation.types[-1].element
    read: Function = unsigned if "ui" in operation.name else signed
    if element.startswith("i"):
        return lambda integers: narrowed(read(integers), element)
    return lambda integers: numbers.rounded(read(integers), element)


def _towards_zero(floats: Array, element: str) -> Array:
    nearest = numbers.encoded(floats.astype(numbers.held_as(element)), element)
    is_too_far = np.abs(numbers.decoded(nearest, element)) > np.abs(floats)
    nearer = unsigned(nearest) - is_too_far
    return numbers.decoded(nearer.view(nearest.dtype), element)


def _between_floats(operation: Operation) -> Function:
    convert = _towards_zero if operation.attribute("rounding") == "rtz" else numbers.rounded
    return functools.partial(convert, element=operation.types[-1].element)


def _bitcast(operation: Operation) -> Function:
    source = operation.types[0]
    target = operation.types[-1].element
    if source.is_pointer:
        return lambda pointers: pointers

    def cast(values: Array) -> Array:
        unrounded = numbers.unrounded_of(values)
        if target == numbers.FP8 and unrounded is not None:
            return unrounded
        bits = numbers.encoded(values, source.element)
        if source.element == numbers.FP8 and target == "i8":
            return numbers.fp8_bytes(bits, values)
        return numbers.decoded(bits.view(numbers.stored_as(target)), target)

    return cast


def _constant(operation: Operation) -> Function:
    word = operation.first_word.removeprefix("dense<").removesuffix(">")
    if word.startswith(("[", '"')):
        raise UnsupportedError("It has a constant whose elements differ")
    if word in ("true", "false"):
        value = np.array([word == "true"])
    else:
        value = _number(word, operation.types[-1].element)
    if operation.types:
        value = value.reshape(1, *(1 for _ in operation.types[-1].shape))
    return lambda: value


def _number(word: str, element: str) -> Array:
    if element.startswith("i"):
        return numbers.scalar(int(word), element)
    if not word.startswith("0x"):
        return numbers.scalar(float(word), element)
    dtype = numbers.stored_as(element)
    return numbers.decoded(np.array([int(word, 16)], f"u{dtype.itemsize}").view(dtype), element)


def _poison(operation: Operation) -> Function:
    """Stand for a value that nothing may depend on."""
    kind = operation.types[-1]
    dtype = np.dtype(np.int64) if kind.is_pointer else numbers.held_as(kind.element)
    filling = math.nan if dtype.kind == "f" else 0
    return lambda: np.full((1,) * (1 + len(kind.shape)), filling, dtype)


OPERATIONS: dict[str, Callable[[Operation], Function]] = {
    **dict.fromkeys(("arith.extsi", "arith.extui", "arith.trunci"), _from_integers),
    **dict.fromkeys(("arith.sitofp", "arith.uitofp"), _from_integers),
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), _from_floats),
    **dict.fromkeys(("arith.extf", "arith.truncf", "tt.fp_to_fp"), _between_floats),
    **dict.fromkeys(("arith.bitcast", "tt.bitcast"), _bitcast),
    "arith.constant": _constant,
    "ub.poison": _poison,
}
