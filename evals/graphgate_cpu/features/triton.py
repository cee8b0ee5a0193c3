"""Runs SGLang's Triton kernels, in Triton's interpreter unless another feature has a stand-in."""

import functools
from typing import Any

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import twin
from graphgate_cpu.features._shared import NO_GRAPHS, Function
from graphgate_cpu.patching.patches import Patch, Wrap


def _recorded(run: Function) -> Function:
    """Make a graph's capture keep each launch of a kernel whole."""
    from graphgate_cpu.kernels.recorder import kept_whole

    def launch(kernel: Any, *args: Any, **kwargs: Any) -> None:
        kept_whole(functools.partial(run, kernel))(*args, **kwargs)

    return launch


def _patches() -> list[Patch]:
    return [
        Wrap(
            "triton.runtime.interpreter:InterpretedFunction.run",
            "an interpreted kernel writes through pointers, which the recorder would not see",
            _recorded,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.text("attention-backend") == "triton",
    builds_on=(twin.FEATURE,),
    flags={
        "triton-attention-num-kv-splits": "2",
        "disable-hybrid-swa-memory": False,  # Triton's attention reads that pool rightly
        **NO_GRAPHS,
    },
    patches=_patches,
    capabilities=("supports_triton",),
)
