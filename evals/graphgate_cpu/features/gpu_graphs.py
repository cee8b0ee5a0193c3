"""The breakable graph under `--device cuda`. The graph itself is gpu/graphs.py."""

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature, always
from graphgate_cpu.features import gpu
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite

_BREAKABLE = "sglang.srt.model_executor.runner_backend_utils.breakable_cuda_graph"


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import recorder

    return [
        Replace(
            f"{_BREAKABLE}.breakable_cuda_graph:_is_stream_capturing",
            "it asks CUDA's runtime",
            lambda stream: recorder.is_capturing(),
        ),
        Rewrite(
            "sglang.srt.model_executor.runner.base_cuda_graph_runner:freeze_gc",
            "after each capture it collects all that a rank shares with its parent, and copies it",
            "gc.unfreeze()",
            None,
            only_for_speed=True,
        ),
    ]


FEATURE = Feature(
    __name__, applies=always, devices=(CUDA,), requires=(gpu.FEATURE,), patches=_patches
)
