"""Speculative decoding."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import triton_attention
from graphgate_cpu.features._shared import PLATFORM_CLASS
from graphgate_cpu.patching.patches import Patch, Provide, Replace


def _patches() -> list[Patch]:
    patches: list[Patch] = [
        Replace(
            f"{PLATFORM_CLASS}.supports_speculative_algorithm",
            "a platform has to say that it does",
            lambda platform, algorithm: True,
        ),
        Provide(
            "sgl_kernel.speculative:reconstruct_indices_from_tree_mask",
            "a CUDA library is imported, and not used",
            None,
        ),
    ]
    for module in ("reconstruct_tree", "cache_locs", "spec_tree"):
        reason = "its kernels are CUDA's, and Intel's GPUs get the same in Triton"
        patches.append(Replace(f"sglang.kernels.ops.speculative.{module}:_is_xpu", reason, True))
    return patches


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on("speculative-algorithm"),
    requires=(triton_attention.FEATURE,),
    # By default, the tree of n-grams takes 1.7 GB before it holds any.
    flags={"speculative-ngram-capacity": "200000"},
    env={"SGLANG_NATIVE_MOVE_KV_CACHE": "1"},  # in the interpreter, that is half of each step
    patches=_patches,
)
