"""Chooses between a kernel and its shortcut."""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from graphgate_cpu.interpreter import shortcut_table
from graphgate_cpu.kernels.recorder import kept_whole


def with_shortcuts(run: Callable[..., None]) -> Callable[..., None]:
    @kept_whole
    def start(kernel: Any, grid: tuple[int, ...], arguments: dict[str, Any]) -> None:
        shortcut = shortcut_table.find(kernel.fn)
        with torch._C.DisableTorchFunction():
            if shortcut is None or not shortcut(shortcut_table.Launch(grid=grid, **arguments)):
                run(kernel, grid=grid, warmup=False, **arguments)

    def launch(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> None:
        kwargs = {name: value for name, value in kwargs.items() if name in kernel.arg_names}
        bound = inspect.signature(kernel.fn).bind(*args, **kwargs)
        bound.apply_defaults()
        if callable(grid):
            grid = grid(bound.arguments)
        if not warmup:
            start(kernel, (*grid, 1, 1)[:3], dict(bound.arguments))

    return launch
