"""A GB300's kernels that SGLang writes in CuTe's language, and so loads from no library."""

from graphgate.twins import devices
from graphgate_cpu.feature import Feature
from graphgate_cpu.features import gpu
from graphgate_cpu.features._shared import GPU_KERNEL
from graphgate_cpu.patching.patches import Patch, Replace


def _patches() -> list[Patch]:
    from graphgate_cpu.gpu import table

    return [
        Replace(
            "sglang.kernels.ops.gemm.cutedsl_dual_gemm:_dual_gemm_swiglu_with_tactic",
            GPU_KERNEL,
            table.operator("sglang.dual_gemm_swiglu"),
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: devices.card(launch.settings.env) == "GB300",
    devices=(devices.CUDA,),
    requires=(gpu.FEATURE,),
    patches=_patches,
)
