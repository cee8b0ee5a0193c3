"""Operations that need the launch: its memory and its grid.

The functions of this table take the programs first, and then the operands.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from graphgate_cpu.interpreter import numbers
from graphgate_cpu.interpreter.errors import FaultError, UnsupportedError
from graphgate_cpu.interpreter.ir import Operation
from graphgate_cpu.interpreter.numbers import FP8, Array
from graphgate_cpu.interpreter.operations.arithmetic import Function, without_sign
from graphgate_cpu.interpreter.programs import AXES, Programs

_UPDATES: dict[str, Function] = {
    "add": np.add,
    "and": np.bitwise_and,
    "exch": lambda _old, new: new,
    "fadd": np.add,
    "max": np.maximum,
    "min": np.minimum,
    "or": np.bitwise_or,
    "umax": without_sign(np.maximum),
    "umin": without_sign(np.minimum),
    "xor": np.bitwise_xor,
}
_TRUE = np.array(True)


def _advance(operation: Operation) -> Function:
    size = np.int64(numbers.stored_as(operation.types[0].element).itemsize)
    return lambda _programs, pointers, offsets: pointers + offsets.astype(np.int64) * size


def _load(operation: Operation) -> Function:
    """Load. A masked lane with no `other` is 0, as NVIDIA's back end makes it."""
    element = operation.types[0].element
    zero = np.zeros((), numbers.held_as(element))

    def load(programs: Programs, pointers: Array, mask: Any = None, other: Array = zero) -> Array:
        memory = programs.run.memory
        values = memory.load(element, pointers, mask, other)
        if element == "i8" and memory.has_unrounded(pointers):
            as_fp8 = memory.load(FP8, pointers, mask, numbers.decoded(other, FP8))
            return numbers.fp8_bytes(values, as_fp8)
        return values

    return load


def _store(operation: Operation) -> Function:
    element = operation.types[0].element

    def store(programs: Programs, pointers: Array, values: Array, mask: Array = _TRUE) -> None:
        if not mask.any():
            return
        unrounded = values if element == FP8 else numbers.unrounded_of(values)
        operands = [pointers, values] if unrounded is None else [pointers, values, unrounded]
        if mask.all():
            rows = [operand.reshape(-1) for operand in np.broadcast_arrays(*operands)]
        else:
            mask, *operands = np.broadcast_arrays(mask, *operands)
            rows = [operand[mask] for operand in operands]
        programs.run.memory.store(element, *rows)

    return store


def _turns(pointers: Array, lanes: Array) -> Iterator[Array]:
    """Split lanes into turns, in none of which two have the same pointer."""
    lanes = lanes[np.argsort(pointers[lanes], kind="stable")]
    _, next_ones, counts = np.unique(pointers[lanes], return_index=True, return_counts=True)
    ends = next_ones + counts
    while len(next_ones):
        yield lanes[next_ones]
        has_more = next_ones + 1 < ends
        next_ones = next_ones[has_more] + 1
        ends = ends[has_more]


def _atomically(operation: Operation, update: Function) -> Function:
    """Return a function that updates memory lane by lane, and gives what each lane met there."""
    kind = operation.types[-1]

    def run(programs: Programs, mask: Array, *operands: Array) -> Array:
        shape = (programs.count, *kind.shape)
        pointers, *values = [np.broadcast_to(operand, shape).reshape(-1) for operand in operands]
        memory = programs.run.memory
        old = np.zeros(len(pointers), numbers.held_as(kind.element))
        for lanes in _turns(pointers, np.flatnonzero(np.broadcast_to(mask, shape))):
            old[lanes] = memory.load(kind.element, pointers[lanes], None, old)
            new = update(old[lanes], *(value[lanes] for value in values))
            memory.store(kind.element, pointers[lanes], new)
        return old.reshape(shape)

    return run


def _update(operation: Operation) -> Function:
    run = _atomically(operation, _UPDATES[operation.first_word])
    return lambda programs, pointers, values, mask=_TRUE: run(programs, mask, pointers, values)


def _compare_and_swap(operation: Operation) -> Function:
    run = _atomically(operation, lambda old, expected, new: np.where(old == expected, new, old))
    return lambda programs, *operands: run(programs, _TRUE, *operands)


def _program_id(operation: Operation) -> Function:
    axis = operation.first_word
    return lambda programs: programs[axis]


def _number_of_programs(operation: Operation) -> Function:
    axis = AXES.index(operation.first_word)
    return lambda programs: np.array([programs.run.grid[axis]], np.int32)


def _assert(operation: Operation) -> Function:
    def check(_programs: Programs, condition: Array) -> None:
        if not condition.all():
            raise FaultError(f"failed a device-side assertion: {operation.string}")

    return check


def _assume(_programs: Programs, condition: Array) -> None:
    if not condition.all():
        raise UnsupportedError("A `tl.assume` of it is false, so the compiler may do anything")


OPERATIONS: dict[str, Callable[[Operation], Function]] = {
    "llvm.intr.assume": lambda _operation: _assume,
    "tt.addptr": _advance,
    "tt.assert": _assert,
    "tt.atomic_cas": _compare_and_swap,
    "tt.atomic_rmw": _update,
    "tt.get_num_programs": _number_of_programs,
    "tt.get_program_id": _program_id,
    "tt.int_to_ptr": lambda _operation: lambda _programs, integers: integers,
    "tt.load": _load,
    "tt.ptr_to_int": lambda _operation: lambda programs, x: programs.run.memory.addresses(x),
    "tt.store": _store,
}
