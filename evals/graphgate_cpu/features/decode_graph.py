"""The graph for decoding, and for verifying drafts."""

from typing import Any

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import graph
from graphgate_cpu.features._shared import GRAPH_SETUP, PLATFORM_CLASS
from graphgate_cpu.patching.patches import Add, Patch, Replace, Rewrite, Uses

_RUNNER = "SGLang would give a CPU another graph runner than the one that a GPU gets"


def _runner_of_a_gpu(_platform: Any) -> Any:
    from sglang.srt.model_executor.runner.decode_cuda_graph_runner import DecodeCudaGraphRunner

    return DecodeCudaGraphRunner


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import recorder

    no_capture = "the CPU has no context for a capture"
    return [
        Add("torch.cpu:graph", no_capture, recorder.capture),
        Add("torch.cpu:is_current_stream_capturing", no_capture, recorder.is_capturing),
        Rewrite(
            f"{GRAPH_SETUP}:capture_decode_graph",
            "a CPU gets a decode graph only with torch.compile",
            graph.IS_ON_CPU,
            False,
            formerly_spelt=(
                'model_runner.device == "cpu" and not get_flags().capture.enable_torch_compile'
            ),
        ),
        Replace(f"{PLATFORM_CLASS}.get_graph_runner_cls", _RUNNER, _runner_of_a_gpu),
        Uses(
            "sglang.srt.model_executor.runner.decode_cuda_graph_runner:DecodeCudaGraphRunner",
            _RUNNER,
        ),
        Replace(
            "sglang.srt.model_executor.forward_mode:ForwardMode.is_cpu_graph",
            "a CPU captures the graph that verifies drafts, and then never replays it",
            lambda mode: mode.is_cuda_graph(),
            formerly="sglang.srt.model_executor.forward_batch_info:ForwardMode.is_cpu_graph",
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.decode_graph,
    requires=(graph.FEATURE,),
    patches=_patches,
    capabilities=("graph_capture",),
)
