"""Operations on each element: arithmetic and comparisons."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from graphgate_cpu.interpreter import numbers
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


def erf(values: Array) -> Any:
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


def signed(integers: Array) -> Array:
    """Return integers for arithmetic with a sign, in which one bit that is set means -1."""
    if integers.dtype == np.bool_:
        return -integers.astype(np.int8)
    return integers


def narrowed(integers: Array, element: str) -> Array:
    if element == "i1":
        integers = integers & 1
    return integers.astype(numbers.held_as(element))


def _on_integers(operation: Operation) -> Function:
    function = ON_INTEGERS[operation.name]
    if operation.types[-1].element == "i1":
        return lambda *bits: narrowed(function(*map(signed, bits)), "i1")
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
        return lambda left, right: relation(signed(left), signed(right))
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


OPERATIONS: dict[str, Callable[[Operation], Function]] = {
    **dict.fromkeys(ON_INTEGERS, _on_integers),
    **dict.fromkeys(ON_BITS, lambda operation: ON_BITS[operation.name]),
    **dict.fromkeys(ON_FLOATS, _on_floats),
    "arith.cmpf": _compare_floats,
    "arith.cmpi": _compare_integers,
    "arith.select": lambda _operation: _select,
    "tt.clampf": _clamp,
}
