"""Speculative decoding with a tree of drafts, such as one of n-grams."""

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import dspark, speculation
from graphgate_cpu.patching.patches import Patch, Provide, Replace

_KERNELS = "sglang.kernels.ops.speculative"


def _applies(launch: Launch) -> bool:
    return speculation.FEATURE.applies(launch) and not dspark.FEATURE.applies(launch)


def _patches() -> list[Patch]:
    return [
        Provide(
            "sgl_kernel.speculative:reconstruct_indices_from_tree_mask",
            "a CUDA library is imported, and not used",
            None,
        ),
        Replace(f"{_KERNELS}.reconstruct_tree:_is_xpu", speculation.XPU_HAS_TRITON, True),
        Replace(f"{_KERNELS}.spec_tree:_is_xpu", speculation.XPU_HAS_TRITON, True),
    ]


FEATURE = Feature(
    __name__,
    applies=_applies,
    requires=(speculation.FEATURE,),
    env={"SGLANG_NATIVE_MOVE_KV_CACHE": "1"},  # in the interpreter, that is half of each step
    patches=_patches,
)
