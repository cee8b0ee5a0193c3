"""Deterministic inference. Before 1.0, SGLang obeys a request's seed only under it."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import triton_attention
from graphgate_cpu.features._shared import SLOW_KERNEL
from graphgate_cpu.patching.patches import Patch, Replace


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import unified_attention

    return [
        Replace(
            "sglang.srt.batch_invariant_ops.batch_invariant_ops:enable_batch_invariant_mode",
            "it puts GPU kernels in the place of PyTorch's, which round finely enough in float32",
            lambda enable_bmm=True: None,
        ),
        Replace(
            "sglang.kernels.ops.attention.extend_attention:extend_attention_fwd_unified",
            SLOW_KERNEL,
            unified_attention.extend,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on("enable-deterministic-inference"),
    requires=(triton_attention.FEATURE,),
    patches=_patches,
)
