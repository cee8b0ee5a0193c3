"""Runs Triton kernels on a CPU. docs/reference/kernels.md says how."""

import functools


@functools.cache
def install() -> None:
    """Make every later launch run here. Call it before any kernel's module is imported."""
    from triton.runtime.interpreter import InterpretedFunction

    from graphgate_cpu.interpreter import launching, stock

    stock.install()
    InterpretedFunction.run = launching.with_shortcuts(InterpretedFunction.run)
