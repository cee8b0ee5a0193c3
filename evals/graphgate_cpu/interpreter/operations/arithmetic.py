"""Operations on each element: arithmetic, comparisons and casts."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from graphgate_cpu.interpreter import numbers
from graphgate_cpu.interpreter.errors import UnsupportedError
from graphgate_cpu.interpreter.ir import Operation
from graphgate_cpu.interpreter.numbers import Array, unsigned

Function = Callable[..., Any]


def _quotient(left: Array, right: Array) -> Any:
    """Divide integers towards zero, as C does, and not downwards, as Python does."""
    if left.min() >= 0 and right.min() >= 0:
        return left // right
    return (left - np.fmod(left, right)) // right


def without_sign(function: Function) -> Function:
    return lambda left, right: function(unsigned(left), unsigned(right)).view(left.dtype)


def _high_half_of_product(left: Array, right: Array) -> Any:
    wide = np.uint64 if left.itemsize < 8 else object
    product = left.astype(wide) * right.astype(wide)
    return (product >> 8 * left.itemsize).astype(left.dtype)


def multiply_and_add(left: Array, right: Array, addend: Array) -> Any:
    return (left.astype(np.float64) * right + addend).astype(left.dtype)


def erf(values: Array) -> Array:
    return torch.from_numpy(np.array(values)).erf().numpy()


def rsqrt(values: Array) -> Any:
    return 1 / np.sqrt(values)


ON_INTEGERS: dict[str, Function] = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.divsi": _quotient,
    "arith.divui": without_sign(np.floor_divide),
    "arith.remsi": np.fmod,
    "arith.remui": without_sign(np.fmod),
    "arith.minsi": np.minimum,
    "arith.minui": without_sign(np.minimum),
    "arith.maxsi": np.maximum,
    "arith.maxui": without_sign(np.maximum),
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": without_sign(np.right_shift),
    "math.absi": np.abs,
    "tt.mulhiui": without_sign(_high_half_of_product),
}
ON_BITS: dict[str, Function] = {
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
}
ON_FLOATS: dict[str, Function] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.minimumf": np.minimum,
    "arith.maximumf": np.maximum,
    "arith.minnumf": np.fmin,
    "arith.maxnumf": np.fmax,
    "math.absf": np.abs,
    "math.ceil": np.ceil,
    "math.cos": np.cos,
    "math.erf": erf,
    "math.exp": np.exp,
    "math.exp2": np.exp2,
    "math.floor": np.floor,
    "math.fma": multiply_and_add,
    "math.log": np.log,
    "math.log2": np.log2,
    "math.rsqrt": rsqrt,
    "math.sin": np.sin,
    "math.sqrt": np.sqrt,
    "tt.approx_divf": np.divide,
    "tt.precise_divf": np.divide,
    "tt.precise_sqrt": np.sqrt,
}
_RELATIONS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _signed(integers: Array) -> Array:
    """Return integers for arithmetic with a sign, in which one bit that is set means -1."""
    if integers.dtype == np.bool_:
        return -integers.astype(np.int8)
    return integers


def _narrowed(integers: Array, element: str) -> Array:
    if element == "i1":
        integers = integers & 1
    return integers.astype(numbers.held_as(element))


def _on_integers(operation: Operation) -> Function:
    function = ON_INTEGERS[operation.name]
    if operation.types[-1].element == "i1":
        return lambda *bits: _narrowed(function(*map(_signed, bits)), "i1")
    return function


def with_rounding(function: Function, element: str) -> Function:
    """Make a function of floats round its result, if its type is a narrow one."""
    if element in numbers.NARROW:
        return lambda *floats: numbers.rounded(function(*floats), element)
    return function


def _on_floats(operation: Operation) -> Function:
    return with_rounding(ON_FLOATS[operation.name], operation.types[-1].element)


def _compare_integers(operation: Operation) -> Function:
    relation = _RELATIONS[operation.first_word[-2:]]
    if operation.first_word.startswith("u"):
        return lambda left, right: relation(unsigned(left), unsigned(right))
    if operation.types[0].element == "i1":
        return lambda left, right: relation(_signed(left), _signed(right))
    return relation


def _compare_floats(operation: Operation) -> Function:
    """With a NaN, a predicate that starts with `o` is false, and one with `u` is true."""
    predicate = operation.first_word
    relation = _RELATIONS[predicate[1:]]
    if predicate == "one":
        return lambda left, right: (left < right) | (left > right)
    if predicate.startswith("o") or predicate == "une":
        return relation
    return lambda left, right: relation(left, right) | np.isnan(left) | np.isnan(right)


def _select(condition: Array, if_true: Array, if_false: Array) -> Array:
    missing_axes = (1,) * (if_true.ndim - condition.ndim)
    return np.where(condition.reshape(condition.shape + missing_axes), if_true, if_false)


def _clamp(operation: Operation) -> Function:
    if operation.attribute("propagateNan") == "none":
        return lambda values, low, high: np.fmin(np.fmax(values, low), high)
    return lambda values, low, high: np.minimum(np.maximum(values, low), high)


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
    read: Function = unsigned if "ui" in operation.name else _signed
    if element.startswith("i"):
        return lambda integers: _narrowed(read(integers), element)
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
    **dict.fromkeys(ON_INTEGERS, _on_integers),
    **dict.fromkeys(ON_BITS, lambda operation: ON_BITS[operation.name]),
    **dict.fromkeys(ON_FLOATS, _on_floats),
    **dict.fromkeys(("arith.extsi", "arith.extui", "arith.trunci"), _from_integers),
    **dict.fromkeys(("arith.sitofp", "arith.uitofp"), _from_integers),
    **dict.fromkeys(("arith.fptosi", "arith.fptoui"), _from_floats),
    **dict.fromkeys(("arith.extf", "arith.truncf", "tt.fp_to_fp"), _between_floats),
    **dict.fromkeys(("arith.bitcast", "tt.bitcast"), _bitcast),
    "arith.cmpf": _compare_floats,
    "arith.cmpi": _compare_integers,
    "arith.constant": _constant,
    "arith.select": lambda _operation: _select,
    "tt.clampf": _clamp,
    "ub.poison": _poison,
}
