"""What several features have in common."""

from collections.abc import Callable
from typing import Any

from graphgate_cpu.patching.patches import Patch, Rewrite, Wrap

Function = Callable[..., Any]

GPU_KERNEL = "it is a GPU kernel"
SLOW_KERNEL = "it is a GPU kernel, and PyTorch is quicker than its interpreter"
PINNING = "pinning memory needs a GPU's driver"
GRAPH_SETUP = "sglang.srt.model_executor.model_runner_components.cuda_graph_setup"
PLATFORM_CLASS = "sglang.srt.platforms.interface:SRTPlatform"
# A graph whose backend the caller names is on all the same.
NO_GRAPHS = {"disable-prefill-cuda-graph": True, "disable-decode-cuda-graph": True}
NO_COLLECTION_AFTER_A_CAPTURE = Rewrite(
    "sglang.srt.model_executor.runner.base_cuda_graph_runner:freeze_gc",
    "after each capture it collects all that a rank shares with its parent, and copies it",
    "gc.unfreeze()",
    None,
    only_for_speed=True,
)


def never_pinned(factory: str) -> Patch:
    """Return a patch by which one of torch's functions that make a tensor ignores `pin_memory`."""
    return Wrap(f"torch:{factory}", PINNING, _ignoring_pin_memory)


def _ignoring_pin_memory(make: Function) -> Function:
    return lambda *args, pin_memory=False, **kwargs: make(*args, **kwargs)
