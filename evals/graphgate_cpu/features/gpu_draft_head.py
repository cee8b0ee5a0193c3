"""Lets a twin's head for multi-token prediction run on SGLang's CUDA branches."""

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature
from graphgate_cpu.patching.patches import Patch, Rewrite


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.kernels.ops.layernorm.fused_eh_norm:fused_eh_norm",
            "its kernel takes no hidden size as small as a twin's, and its stand-in takes any",
            "is_supported_fused_eh_norm_hidden_size(hidden_size)",
            True,
        )
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on("speculative-algorithm"),
    devices=(CUDA,),
    patches=_patches,
)
