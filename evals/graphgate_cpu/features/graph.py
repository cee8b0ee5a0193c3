"""CUDA graphs: a recorder takes their place, and SGLang's own runners capture and replay it."""

from typing import Any

from graphgate_cpu import PLATFORM
from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import (
    GRAPH_SETUP,
    NO_COLLECTION_AFTER_A_CAPTURE,
    NO_GRAPHS,
    PLATFORM_CLASS,
    Function,
)
from graphgate_cpu.patching.patches import Add, Patch, RegisterOnCpu, Replace, Rewrite, Uses, Wrap

IS_ON_CPU = 'getattr(model_runner, "device", None) == "cpu"'
_RENAMING = "the name `torch_native` turns graphs off, though a breakable one leaves attention out"


def _cpu_by_default(module_of: Function) -> Function:
    return lambda device=None: module_of(device or "cpu")


def _with_our_name(backends: dict[str, Any]) -> dict[str, Any]:
    """Return SGLang's attention backends, with `torch_native` under our platform's name too."""
    from sglang.srt.arg_groups.choices import add_attention_backend_choices

    add_attention_backend_choices([PLATFORM])
    return backends | {PLATFORM: backends["torch_native"]}


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels.recorder import RecordedGraph

    return [
        Replace("torch.cuda:CUDAGraph", "a CUDA graph needs a GPU", RecordedGraph),
        Add("torch.cpu:graph_pool_handle", "the CPU has no memory pool for graphs", lambda: (0, 0)),
        Wrap(
            "torch:get_device_module",
            "with no device named, PyTorch's CUDA build answers `torch.cuda`, even without a GPU",
            _cpu_by_default,
        ),
        Wrap(
            "sglang.srt.layers.attention.attention_registry:ATTENTION_BACKENDS",
            _RENAMING,
            _with_our_name,
        ),
        Uses("sglang.srt.arg_groups.choices:add_attention_backend_choices", _RENAMING),
        RegisterOnCpu(
            "sglang.srt.layers.radix_attention:unified_attention_with_output",
            "the operator at which a graph breaks is not registered for the CPU",
            until="0.5.22",
        ),
        Rewrite(
            f"{GRAPH_SETUP}:capture_prefill_graph",
            "it hands a CPU to another graph runner than the one that a GPU gets",
            IS_ON_CPU,
            False,
            since="1.0.1",
        ),
        NO_COLLECTION_AFTER_A_CAPTURE,
        Replace(
            f"{PLATFORM_CLASS}.get_full_graph_backend_cls",
            "with no backend of its own, a platform gets the one that a GPU gets",
            lambda platform: None,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.prefill_graph or launch.settings.decode_graph,
    flags={"attention-backend": PLATFORM, **NO_GRAPHS},
    patches=_patches,
)
