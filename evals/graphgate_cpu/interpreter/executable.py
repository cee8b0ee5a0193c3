"""Turns a kernel's IR into Python functions, and runs those over a grid."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphgate_cpu.interpreter import ir, lines, numbers
from graphgate_cpu.interpreter.errors import UnsupportedError
from graphgate_cpu.interpreter.numbers import Array
from graphgate_cpu.interpreter.operations import (
    accesses,
    arithmetic,
    casts,
    external,
    reductions,
    shapes,
)
from graphgate_cpu.interpreter.programs import AXES, Body, Loop, Programs, Run, Step, branch

_PURE = arithmetic.OPERATIONS | casts.OPERATIONS | shapes.OPERATIONS | external.OPERATIONS
# They order the threads of one program, or two launches. Here all of those run in order.
_IDLE = ("ttg.barrier", "tt.grid_dependency_wait", "tt.grid_dependency_launch_dependents")
_ENDINGS = ("yield", "return", "condition", "br", "cond_br")
_JUMP = re.compile(r"(\^\w+)(?:\(([^:]*):)?")
_ELEMENTS_AT_ONCE = 1 << 17  # in the largest tensor of the programs that run together


class Executable:
    """One kernel, with one set of types and constexpr values."""

    def __init__(self, text: str) -> None:
        functions = ir.functions(text)
        [kernel] = [function for function in functions if function.first_word == "public"]
        self._parameter_types = ir.parameter_types(kernel)
        self._functions: dict[str, Body] = {}
        for function in functions:
            self._functions[function.symbol] = self._body(function.regions[0], function.operands)
        self._kernel = self._functions[kernel.symbol]
        tensors = ir.types_in(" ".join(set(re.findall(r"tensor<\S+", text))))
        largest = max((math.prod(tensor.shape) for tensor in tensors), default=1)
        self._programs_at_once = max(1, _ELEMENTS_AT_ONCE // largest)
        if "scf.while" in text and "tt.atomic" in text:  # one may wait for another to end
            self._programs_at_once = 1

    def launch(self, grid: tuple[int, ...], arguments: list[tuple[str, Any]]) -> None:
        """Run every program. The arguments are the tensors and numbers, each with its name."""
        run = Run(grid)
        values = []
        for kind, (name, argument) in zip(self._parameter_types, arguments, strict=True):
            if not kind.is_pointer:
                values.append(numbers.scalar(argument, kind.element))
            elif isinstance(argument, int):
                values.append(numbers.scalar(argument, "i64"))
            else:
                values.append(run.memory.pointer_to(name, argument))
        total = math.prod(grid)
        for first in range(0, total, self._programs_at_once):
            run.check_time()
            rest = np.arange(first, min(first + self._programs_at_once, total))
            programs = Programs(run, len(rest))
            for axis, size in zip(AXES, grid, strict=True):
                rest, places = np.divmod(rest, size)
                if places.min() == places.max():
                    places = places[:1]
                programs[axis] = places.astype(np.int32)
            self._kernel(programs, values)

    def _body(self, region: ir.Region, parameters: list[str] | None = None) -> Body:
        """Translate a region. The parameters of its first block may be named outside it."""
        blocks: dict[str, Body] = {}
        for label, block in region.items():
            if label == ir.ENTRY and parameters is not None:
                block.parameters = parameters
            blocks[label] = self._block(block, blocks)
        return blocks[ir.ENTRY]

    def _block(self, block: ir.Block, siblings: dict[str, Body]) -> Body:
        operations = list(block.operations)
        ending = ir.Operation("scf.yield", [], "")  # MLIR leaves out one that yields nothing
        if operations and operations[-1].name.rpartition(".")[2] in _ENDINGS:
            ending = operations.pop()
        marks = [operation.string for operation in operations if operation.name == "tt.print"]
        steps = []
        for operation in operations:
            if operation.name != "tt.print" and operation.name not in _IDLE:
                steps.append(self._step(operation))
        end = _ending(ending, siblings)

        def run(programs: Programs, arguments: Sequence[Array]) -> list[Array]:
            while marks:
                lines.note(marks.pop())
            programs.update(zip(block.parameters, arguments, strict=True))
            for step in steps:
                step(programs)
            return end(programs)

        return run

    def _step(self, operation: ir.Operation) -> Step:
        """Translate an operation. One that can't be run is an error only if it is reached."""
        name = operation.name
        try:
            if name in _PURE:
                return _pure_step(operation, _PURE[name](operation))
            if name in accesses.OPERATIONS:
                return _step_with_programs(operation, accesses.OPERATIONS[name](operation))
            if name in reductions.OPERATIONS:
                function = reductions.OPERATIONS[name](operation, self._body(operation.regions[0]))
                return _step_with_programs(operation, function)
            control = {
                "scf.for": self._for,
                "scf.if": self._if,
                "scf.while": self._while,
                "tt.call": self._call,
            }
            if name not in control:
                raise UnsupportedError(f"It uses Triton's operation {name}")
        except UnsupportedError as refusal:
            return functools.partial(_refuse, refusal)
        run = control[name](operation)
        return lambda programs: programs.update(zip(operation.results, run(programs), strict=True))

    def _call(self, operation: ir.Operation) -> Callable[[Programs], list[Array]]:
        symbol = operation.symbol
        names = operation.operands
        return lambda programs: self._functions[symbol](programs.inner(), _values(programs, names))

    def _if(self, operation: ir.Operation) -> Callable[[Programs], list[Array]]:
        [condition] = operation.operands
        regions = [*operation.regions, {ir.ENTRY: ir.Block([])}]
        if_true = self._body(regions[0])
        if_false = self._body(regions[1])
        return lambda programs: branch(
            programs, programs[condition], lambda x: if_true(x, ()), lambda x: if_false(x, ())
        )

    def _for(self, operation: ir.Operation) -> Callable[[Programs], list[Array]]:
        counter, start, end, stride, *pairs = operation.operands
        body = self._body(operation.regions[0], [counter, *pairs[0::2]])

        def run(programs: Programs) -> list[Array]:
            loop = Loop(programs)
            carried = _values(programs, [start, *pairs[1::2]])
            while True:
                staying = loop.go_on(carried[0] < loop.programs[end], carried)
                if staying is None:
                    return loop.results()[1:]
                carried = [staying[0] + loop.programs[stride], *body(loop.programs, staying)]

        return run

    def _while(self, operation: ir.Operation) -> Callable[[Programs], list[Array]]:
        test = self._body(operation.regions[0], operation.operands[0::2])
        body = self._body(operation.regions[1])

        def run(programs: Programs) -> list[Array]:
            loop = Loop(programs)
            carried = _values(programs, operation.operands[1::2])
            while True:
                condition, *passed_on = test(loop.programs, carried)
                staying = loop.go_on(condition, passed_on)
                if staying is None:
                    return loop.results()
                carried = body(loop.programs, staying)

        return run


def _values(programs: Programs, names: list[str]) -> list[Array]:
    return [programs[name] for name in names]


def _refuse(refusal: UnsupportedError, _programs: Programs) -> None:
    raise refusal


def _ending(operation: ir.Operation, blocks: dict[str, Body]) -> Callable[[Programs], list[Array]]:
    """Translate the last operation of a block, which returns values or jumps to another block."""
    names = operation.operands
    jumps = []
    for label, arguments in _JUMP.findall(operation.text):
        jumps.append(functools.partial(_jump, blocks, label, ir.values_in(arguments)))
    if operation.name == "cf.br":
        return jumps[0]
    if operation.name == "cf.cond_br":
        return lambda programs: branch(programs, programs[names[0]], jumps[0], jumps[1])
    return lambda programs: _values(programs, names)


def _jump(blocks: dict[str, Body], label: str, names: list[str], programs: Programs) -> list[Array]:
    return blocks[label](programs, _values(programs, names))


def _pure_step(operation: ir.Operation, function: Callable[..., Any]) -> Step:
    names = operation.operands
    if len(operation.results) != 1:
        return _step_with_programs(operation, lambda _programs, *values: function(*values))
    [result] = operation.results

    def step(programs: Programs) -> None:
        programs[result] = function(*map(programs.__getitem__, names))

    return step


def _step_with_programs(operation: ir.Operation, function: Callable[..., Any]) -> Step:
    names = operation.operands
    results = operation.results

    def step(programs: Programs) -> None:
        outcome = function(programs, *map(programs.__getitem__, names))
        if len(results) == 1:
            programs[results[0]] = outcome
        elif results:
            programs.update(zip(results, outcome, strict=True))

    return step
