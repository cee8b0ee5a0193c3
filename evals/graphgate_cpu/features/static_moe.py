"""A mixture of experts in which no shape depends on the routing, as a graph needs."""

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import graph, moe
from graphgate_cpu.features._shared import GPU_KERNEL
from graphgate_cpu.patching.patches import Patch, Replace


def _applies(launch: Launch) -> bool:
    return moe.has_experts(launch) and graph.FEATURE.applies(launch)


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels.moe import all_experts, limited_swiglu

    reason = "the native MoE reads its routing on the host, which a graph cannot hold"
    return [
        Replace(moe.NATIVE_MOE, reason, all_experts),
        Replace(
            "sglang.kernels.ops.activation.silu_and_mul_clamp:silu_and_mul_clamp",
            GPU_KERNEL,
            limited_swiglu,
            formerly="sglang.kernels.ops.moe.dsv4:silu_and_mul_clamp",
        ),
    ]


FEATURE = Feature(__name__, applies=_applies, requires=(moe.FEATURE,), patches=_patches)
