"""Takes the place of Triton's launcher."""

import functools
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from triton.backends.driver import decompose_descriptor
from triton.runtime.jit import TensorWrapper

from graphgate_cpu.interpreter import compiling, shortcut_table
from graphgate_cpu.interpreter.errors import blaming
from graphgate_cpu.interpreter.executable import Executable
from graphgate_cpu.kernels.recorder import kept_whole

_LARGEST_GRID = (2**31 - 1, 65535, 65535)


class _Compiled:
    """A kernel with one set of types and constexpr values."""

    def __init__(self, function: Any, text: str) -> None:
        self._function = function
        self._text = text
        self._choice = shortcut_table.Choice(function)
        self.start = kept_whole(self._start)

    @functools.cached_property
    def _executable(self) -> Executable:
        return Executable(self._text)

    def _start(self, grid: Any, arguments: dict[str, Any], passed: list[tuple[str, Any]]) -> None:
        with torch._C.DisableTorchFunction(), np.errstate(all="ignore"), blaming(self._function):
            launch = shortcut_table.Launch(**arguments | {"grid": grid})
            self._choice.run(launch, lambda: self._executable.launch(grid, passed))


class _Kernel:
    """What is kept of a kernel between its launches."""

    def __init__(self, kernel: Any) -> None:
        self.jit_function = compiling.compilable(kernel)
        self.bind = compiling.binder(self.jit_function)
        self.compiled: dict[str, _Compiled] = {}


class _Handle:
    """What a launch returns. It can be launched again, and keeps the constants that it was given.

    SGLang caches some of these by keys of its own, so a key that lacks a constant shows.
    """

    def __init__(self, kernel: Any, compiled: _Compiled, arguments: Any, known: Any) -> None:
        self._function = kernel.fn
        self._compiled = compiled
        self._kinds = {name: kind for name, (kind, _) in zip(arguments, known, strict=True)}
        self._constants = {}
        for name, kind in self._kinds.items():
            if kind == "constexpr":
                self._constants[name] = arguments[name]

    def __getitem__(self, grid: Any) -> Any:
        return functools.partial(self._start, grid)

    def _start(self, grid: Any, *args: Any) -> None:
        arguments = dict(zip(self._kinds, args, strict=True)) | self._constants
        passed = []
        for name, kind in self._kinds.items():
            passed += [(name, part) for part in _passed(arguments[name], kind)]
        self._compiled.start(_checked(self._function, grid), arguments, passed)


_KERNELS: dict[int, tuple[Any, _Kernel]] = {}  # by id, as Triton hashes a kernel slowly


def launch(kernel: Any, /, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> _Handle:
    """Do what `JITFunction.run` does, on the CPU."""
    if id(kernel) not in _KERNELS:
        _KERNELS[id(kernel)] = (kernel, _Kernel(kernel))
    _, state = _KERNELS[id(kernel)]
    for hook in kernel.pre_run_hooks:
        hook(*args, **kwargs)
    kwargs = {name: compiling.compilable(value) for name, value in kwargs.items()}
    with torch._C.DisableTorchFunction():
        arguments, known, options = state.bind(*map(compiling.compilable, args), **kwargs)
        key = repr([options, *map(_what_matters, known)])
        if key not in state.compiled:
            with blaming(kernel.fn):
                text = compiling.to_ir(state.jit_function, arguments, known, options)
            state.compiled[key] = _Compiled(kernel.fn, text)
    handle = _Handle(kernel, state.compiled[key], arguments, known)
    if not warmup:
        if callable(grid):
            grid = grid(arguments)
        handle[grid](*arguments.values())
    return handle


def _what_matters(known: tuple[Any, Any]) -> Any:
    """Leave out whether an argument is a multiple of 16, which only makes a GPU's code quicker."""
    kind, _ = known
    return known if kind == "constexpr" or isinstance(kind, tuple) else kind


def _passed(argument: Any, kind: Any) -> Iterator[Any]:
    """Yield the tensors and numbers that an argument becomes in the compiled kernel."""
    if isinstance(kind, tuple):
        for part, kind_of_part in zip(argument, kind, strict=True):
            yield from _passed(part, kind_of_part)
    elif kind.startswith("tensordesc"):
        yield from decompose_descriptor(argument)
    elif isinstance(argument, TensorWrapper):
        yield argument.base
    elif kind != "constexpr":
        yield argument


def _checked(function: Any, grid: Any) -> tuple[int, ...]:
    """Return a grid as three integers."""
    sizes = (*map(operator.index, grid), 1, 1)[:3]
    if min(sizes) > 0 and any(map(operator.gt, sizes, _LARGEST_GRID)):
        raise RuntimeError(
            f"CUDA refuses the grid {sizes} of the Triton kernel {function.__name__}."
        )
    return tuple(max(size, 0) for size in sizes)
