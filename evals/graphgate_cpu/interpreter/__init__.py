"""Runs Triton kernels on a CPU. docs/reference/kernels.md says how."""

import functools
from typing import Any

TRITON = "3.9."  # the releases whose IR it reads


@functools.cache
def install() -> None:
    """Make every later launch of a kernel run on the CPU, and be held by a graph's capture."""
    import triton
    from triton.runtime.autotuner import Autotuner
    from triton.runtime.interpreter import InterpretedFunction

    Autotuner.run = _untuned
    if not triton.__version__.startswith(TRITON):
        from graphgate_cpu.interpreter import stock

        stock.install(f"{TRITON}x")
        return
    from graphgate_cpu.interpreter import launching

    triton.JITFunction.run = launching.launch
    InterpretedFunction.run = launching.launch


def _untuned(tuner: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Run a kernel with the first configuration that suits the launch. Tuning would time a GPU."""
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    config = tuner.configs[0]
    if len(tuner.configs) > 1:
        config = tuner.prune_configs(kwargs)[0]
    tuner.best_config = config
    if config.pre_hook is not None:
        config.pre_hook(tuner.nargs | kwargs | config.all_kwargs())
    tuner.nargs = None
    return tuner.fn.run(*args, **kwargs, **config.all_kwargs())
