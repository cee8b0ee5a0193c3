"""Qwen4, with its table of n-grams in the host's memory, and its indexer."""

import sys
from typing import Any

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature
from graphgate_cpu.features import gpu
from graphgate_cpu.patching.patches import Patch, Replace


def _hide_tilelang() -> None:
    """Make SGLang score the indexer's blocks with PyTorch, as it does where TileLang is missing."""
    modules: dict[str, Any] = sys.modules
    modules["tilelang"] = None


def _on_the_host(shape: tuple[int, ...], dtype: Any) -> Any:
    import torch

    return torch.empty(shape, dtype=dtype, device="cpu")


def _patches() -> list[Patch]:
    return [
        Replace(
            "sglang.srt.layers.ple_host_table:_alloc_cuda_host_table",
            "it asks CUDA's driver for the memory",
            _on_the_host,
            since="1.0.1",
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.config.get("model_type", "").startswith("qwen4"),
    devices=(CUDA,),
    requires=(gpu.FEATURE,),
    prepare=_hide_tilelang,
    patches=_patches,
)
