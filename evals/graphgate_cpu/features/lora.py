"""LoRA adapters. A twin that is given none serves its own.

A backend's kernels run in Triton's interpreter, unless another feature has stand-ins for them.
"""

import array
from typing import Any

from graphgate.twins import adapters
from graphgate_cpu import checkpoint
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features._shared import Function, never_pinned
from graphgate_cpu.patching.patches import Patch, Replace, Wrap

DENSE_KERNELS = "sglang.kernels.ops.lora.dense"


def _adapters_of_the_twin(launch: Launch) -> list[str] | None:
    """Return the value of `lora-paths` for a twin's own adapters, and make them if need be."""
    if not (launch.twin and adapters.are_the_twins_own(launch.settings)):
        return None
    checkpoint.part_folder(launch.twin, adapters.PART)
    paths = adapters.served(launch.model, launch.settings)
    return [f"{name}={path}" for name, path in paths.items()]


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
            f"{DENSE_KERNELS}.lora_tuning_config:get_lora_configs",
            "it looks for tile sizes under the name of a GPU",
            lambda kernel, K, R, S: None,
        ),
        Wrap(
            f"{DENSE_KERNELS}.chunked_sgmv_expand:chunked_sgmv_lora_expand_forward",
            "a recorded graph can't tell a tensor on the host from one on the device",
            _with_offsets_on_the_host,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.has_lora,
    flags={"lora-paths": _adapters_of_the_twin},
    patches=_patches,
)
