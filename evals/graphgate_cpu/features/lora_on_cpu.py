"""LoRA's backends, where SGLang is shown no GPU. Their Triton kernels run in the interpreter."""

import array
from typing import Any

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import lora
from graphgate_cpu.features._shared import Function, never_pinned
from graphgate_cpu.patching.patches import Patch, Replace, Wrap

_KERNELS = "sglang.kernels.ops.lora.dense"


def _with_offsets_on_the_host(expand: Function) -> Function:
    """Hand over the host's copy of a layer's offsets as something that a capture may read."""
    import torch

    def call(*args: Any, **kwargs: Any) -> Any:
        offsets = kwargs.get("slice_offsets_cpu")
        if offsets is not None:
            with torch._C.DisableTorchFunction():
                kwargs["slice_offsets_cpu"] = array.array("i", offsets.tolist())
        return expand(*args, **kwargs)

    return call


def _patches() -> list[Patch]:
    return [
        *map(never_pinned, ("tensor", "zeros", "empty", "arange")),
        Replace(
            f"{_KERNELS}.lora_tuning_config:get_lora_configs",
            "it looks for tile sizes under the name of a GPU",
            lambda kernel, K, R, S: None,
        ),
        Wrap(
            f"{_KERNELS}.chunked_sgmv_expand:chunked_sgmv_lora_expand_forward",
            "a recorded graph can't tell a tensor on the host from one on the device",
            _with_offsets_on_the_host,
        ),
    ]


FEATURE = Feature(__name__, applies=lora.FEATURE.applies, patches=_patches)
