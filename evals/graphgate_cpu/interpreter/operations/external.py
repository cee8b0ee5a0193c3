"""What a kernel takes from outside Triton: libdevice's functions, and plain arithmetic in PTX."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from graphgate_cpu.interpreter import numbers
from graphgate_cpu.interpreter.errors import UnsupportedError
from graphgate_cpu.interpreter.ir import Operation
from graphgate_cpu.interpreter.numbers import Array
from graphgate_cpu.interpreter.operations import arithmetic, casts
from graphgate_cpu.interpreter.operations.arithmetic import Function


def _round_away_from_zero(floats: Array) -> Any:
    whole = np.trunc(floats)
    return whole + np.copysign(np.abs(floats - whole) >= 0.5, floats)


def _leading_zeros(integers: Array) -> Any:
    return 32 - np.frexp(numbers.unsigned(integers).astype(np.float64))[1]


_AS_IN_NUMPY = """cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fmax fmin fmod hypot isinf
    isnan ldexp log log10 log1p log2 rint signbit sin sinh sqrt tan tanh trunc"""
_OF_FLOATS: dict[str, Function] = {
    **{name: getattr(np, name) for name in _AS_IN_NUMPY.split()},
    "atan": np.arctan,
    "atan2": np.arctan2,
    "erf": arithmetic.erf,
    "fdivide": np.divide,
    "finite": np.isfinite,
    "fma": arithmetic.multiply_and_add,
    "llrint": np.rint,
    "nearbyint": np.rint,
    "pow": np.power,
    "powi": np.power,
    "round": _round_away_from_zero,
    "rsqrt": arithmetic.rsqrt,
}
# Each is for float64 as it stands, and for float32 with an "f" after it.
_LIBDEVICE: dict[str, Function] = {
    **_OF_FLOATS,
    **{f"{name}f": function for name, function in _OF_FLOATS.items()},
    "abs": np.abs,
    "clz": _leading_zeros,
    "fadd_rn": np.add,
    "fdiv_rn": np.divide,
    "float2int_rn": lambda floats: casts.to_integers(np.rint(floats), np.int32),
    "fmaf_rn": arithmetic.multiply_and_add,
    "fmul_rn": np.multiply,
    "frcp_rn": np.reciprocal,
    "frsqrt_rn": arithmetic.rsqrt,
    "fsqrt_rn": np.sqrt,
    "fsub_rn": np.subtract,
}
_PTX: dict[str, Function] = {
    "abs": np.abs,
    "add": np.add,
    "cos": np.cos,
    "div": np.divide,
    "ex2": np.exp2,
    "fma": arithmetic.multiply_and_add,
    "lg2": np.log2,
    "max": np.fmax,
    "min": np.fmin,
    "mov": np.positive,
    "mul": np.multiply,
    "neg": np.negative,
    "rcp": np.reciprocal,
    "rsqrt": arithmetic.rsqrt,
    "sin": np.sin,
    "sqrt": np.sqrt,
    "sub": np.subtract,
    "tanh": np.tanh,
}
_INSTRUCTION = re.compile(r"(\w+)(?:\.(?:rn|approx|ftz|full))*\.[fb]32\s+(.*)", re.DOTALL)
_LITERAL = re.compile(r"0f([0-9A-Fa-f]{8})")


def _libdevice(operation: Operation) -> Function:
    symbol = operation.attribute("symbol") or ""
    function = _LIBDEVICE.get(symbol.removeprefix("__nv_").removeprefix("fast_"))
    if function is None:
        raise UnsupportedError(f"It calls libdevice's {symbol}")
    dtype = numbers.held_as(operation.types[-1].element)
    return lambda *values: function(*values).astype(dtype, copy=False)


def _inline_ptx(operation: Operation) -> Function:
    """Run PTX that does nothing but arithmetic on one float32 of each operand."""
    refusal = UnsupportedError(f"It has inline PTX, `{' '.join(operation.string.split())[:80]}`")
    is_float32 = all(kind.element == "f32" and not kind.is_pointer for kind in operation.types)
    if not is_float32 or operation.number("packed_element") != 1 or len(operation.results) != 1:
        raise refusal
    literals = {}
    instructions = []
    for statement in map(str.strip, re.split(r"[;{}]", operation.string)):
        if not statement or statement.startswith(".reg"):
            continue
        parts = _INSTRUCTION.fullmatch(statement)
        if parts is None or parts[1] not in _PTX:
            raise refusal
        instructions.append((_PTX[parts[1]], parts[2].replace(",", " ").split()))
        for digits in _LITERAL.findall(statement):
            literals[f"0f{digits}"] = np.array([int(digits, 16)], np.uint32).view(np.float32)

    def run(*operands: Array) -> Array:
        registers = {f"${number}": value for number, value in enumerate(operands, start=1)}
        for name, literal in literals.items():
            registers[name] = literal.reshape((1,) * (1 + len(operation.types[-1].shape)))
        for function, (target, *sources) in instructions:
            if not registers.keys() >= set(sources):
                raise refusal
            registers[target] = function(*(registers[source] for source in sources))
        return registers["$0"]

    return run


OPERATIONS: dict[str, Callable[[Operation], Function]] = {
    "tt.elementwise_inline_asm": _inline_ptx,
    "tt.extern_elementwise": _libdevice,
}
