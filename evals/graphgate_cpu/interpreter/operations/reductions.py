"""Reductions and scans. Each has a region that combines two elements, which is given as `body`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphgate_cpu.interpreter import ir, numbers
from graphgate_cpu.interpreter.numbers import Array, spread
from graphgate_cpu.interpreter.operations import arithmetic
from graphgate_cpu.interpreter.operations.arithmetic import Function
from graphgate_cpu.interpreter.programs import Body, Programs

_FUNCTIONS = arithmetic.ON_INTEGERS | arithmetic.ON_BITS | arithmetic.ON_FLOATS


def _ufunc(operation: ir.Operation) -> Any:
    """Return the function of NumPy's that does all that the region does, if there is one."""
    block = operation.regions[0][ir.ENTRY]
    element = operation.types[0].element
    if len(block.operations) != 2 or element == "i1" or element in numbers.NARROW:
        return None
    combining, returning = block.operations
    if combining.operands != block.parameters or returning.operands != combining.results:
        return None
    function = _FUNCTIONS.get(combining.name)
    return function if isinstance(function, np.ufunc) else None


def _lined_up(operation: ir.Operation, operands: tuple[Array, ...]) -> list[Array]:
    """Return the operands at their full size, with the axis to be combined first."""
    count = max(map(len, operands))
    shape = (count, *operation.types[0].shape)
    axis = operation.number("axis") + 1
    return [np.moveaxis(np.broadcast_to(operand, shape), axis, 0) for operand in operands]


def _combined(programs: Programs, body: Body, left: list[Array], right: list[Array]) -> list[Array]:
    """Run the region on every pair of elements, each pair as if it were a program."""
    shape = left[0].shape
    owners = np.arange(shape[1]).reshape(-1, *(1,) * (len(shape) - 2))
    pairs = programs.only(np.broadcast_to(owners, shape).reshape(-1))
    results = body(pairs, [side.reshape(-1) for side in (*left, *right)])
    return [np.broadcast_to(result, pairs.count).reshape(shape) for result in results]


def _reduce(operation: ir.Operation, body: Body) -> Function:
    ufunc = _ufunc(operation)
    if ufunc is not None:
        shape = operation.types[0].shape
        axis = operation.number("axis") + 1
        return lambda _programs, values: ufunc.reduce(spread(values, shape), axis, values.dtype)

    def reduce(programs: Programs, *operands: Array) -> Any:
        rows = _lined_up(operation, operands)
        while len(rows[0]) > 1:
            evens = [row[0::2] for row in rows]
            odds = [row[1::2] for row in rows]
            rows = _combined(programs, body, evens, odds)
        return _as_results([row[0] for row in rows])

    return reduce


def _scan(operation: ir.Operation, body: Body) -> Function:
    ufunc = _ufunc(operation)
    axis = operation.number("axis") + 1
    direction = -1 if operation.attribute("reverse") == "true" else 1

    def scan(programs: Programs, *operands: Array) -> Any:
        rows = [row[::direction] for row in _lined_up(operation, operands)]
        if ufunc is not None:
            rows = [ufunc.accumulate(rows[0], 0, rows[0].dtype)]
        else:
            rows = _scanned(programs, body, rows)
        return _as_results([np.moveaxis(row[::direction], 0, axis) for row in rows])

    return scan


def _scanned(programs: Programs, body: Body, rows: list[Array]) -> list[Array]:
    """Combine each element with all before it, reaching twice as far back in each round."""
    distance = 1
    while distance < len(rows[0]):
        earlier = [row[:-distance] for row in rows]
        later = [row[distance:] for row in rows]
        tails = _combined(programs, body, earlier, later)
        rows = [
            np.concatenate([row[:distance], tail]) for row, tail in zip(rows, tails, strict=True)
        ]
        distance *= 2
    return rows


def _as_results(values: list[Array]) -> Array | list[Array]:
    return values[0] if len(values) == 1 else values


OPERATIONS: dict[str, Callable[[ir.Operation, Body], Function]] = {
    "tt.reduce": _reduce,
    "tt.scan": _scan,
}
