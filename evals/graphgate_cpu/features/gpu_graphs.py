"""The breakable graph under `--device cuda`. The graph itself is gpu/graphs.py."""

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature, always
from graphgate_cpu.features import gpu
from graphgate_cpu.features._shared import NO_COLLECTION_AFTER_A_CAPTURE
from graphgate_cpu.patching.patches import Patch, Replace

_BREAKABLE = "sglang.srt.model_executor.runner_backend_utils.breakable_cuda_graph"


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import recorder

    return [
        Replace(
            f"{_BREAKABLE}.breakable_cuda_graph:_is_stream_capturing",
            "it asks CUDA's runtime",
            lambda stream: recorder.is_capturing(),
        ),
        NO_COLLECTION_AFTER_A_CAPTURE,
    ]


FEATURE = Feature(
    __name__, applies=always, devices=(CUDA,), requires=(gpu.FEATURE,), patches=_patches
)
