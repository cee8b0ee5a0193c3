"""The decoder layers that DeepSeek-V4.1 has on CUDA.

From 0.5.23, other devices get another class of layer, with other code to keep the residual, to sum
over ranks and to move rows under attention DP. CUDA's class is plain Python, so a CPU can run it.
"""

import importlib.util
from typing import Any

from graphgate_cpu.feature import Feature, only_if_required
from graphgate_cpu.patching.patches import Patch, Rewrite, Uses

_MODEL = "sglang.srt.models.deepseek_v4"
_DRAFT = "sglang.srt.models.deepseek_v4_dspark"
_BOUNDARIES = "sglang.srt.models.deepseek_v4_boundary"
_REASON = "only CUDA gets the layers that a GB300 runs"


def _layer(*args: Any, **kwargs: Any) -> Any:
    from sglang.srt.models.deepseek_v4 import DeepseekV4CudaDecoderLayer

    return DeepseekV4CudaDecoderLayer(*args, **kwargs)


def _stage(*args: Any, **kwargs: Any) -> Any:
    from sglang.srt.models.deepseek_v4_dspark import DSparkV4CudaStage

    return DSparkV4CudaStage(*args, **kwargs)


def _as_on_cuda(owner: str, *methods: str) -> list[Patch]:
    return [Rewrite(f"{owner}.{method}", _REASON, "_is_cuda", True) for method in methods]


def _of_the_model() -> list[Patch]:
    model = f"{_MODEL}:DeepseekV4Model"
    forwards = ("forward", "_forward_impl", "_forward_layers_hc_pre_from_prev")
    return [
        Rewrite(f"{model}.__init__", _REASON, "DeepseekV4DecoderLayer", _layer),
        Uses(f"{_MODEL}:DeepseekV4CudaDecoderLayer", _REASON),
        Rewrite(f"{model}.__init__", "a CPU has no streams", "use_stream_pool", False),
        *_as_on_cuda(model, "__init__", *forwards),
        *_as_on_cuda(f"{_MODEL}:MQALayer", "_project_wo_b"),
    ]


def _of_the_draft() -> list[Patch]:
    draft = f"{_DRAFT}:DeepseekV4ForCausalLMDSpark"
    return [
        Rewrite(f"{draft}.__init__", _REASON, "DSparkV4Stage", _stage),
        Uses(f"{_DRAFT}:DSparkV4CudaStage", _REASON),
        *_as_on_cuda(draft, "__init__", "forward", "_forward_impl"),
        *_as_on_cuda(f"{_DRAFT}:DSparkAttention", "forward"),
    ]


def _patches() -> list[Patch]:
    """Return all of the patches or none, as a model that is half on CUDA would crash."""
    if importlib.util.find_spec(_BOUNDARIES):
        return _of_the_model() + _of_the_draft()
    return [Uses(f"{_BOUNDARIES}:FinalRead", _REASON, since="0.5.23")]


FEATURE = Feature(
    __name__,
    applies=only_if_required,
    env={"SGLANG_OPT_USE_MULTI_STREAM_OVERLAP": "0"},  # a CPU has no streams
    patches=_patches,
)
