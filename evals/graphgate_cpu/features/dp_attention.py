"""Attention DP, in which the TP ranks attend to different requests and share the experts."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import dp_controller
from graphgate_cpu.features._shared import GPU_KERNEL, never_pinned
from graphgate_cpu.patching.patches import Patch, RegisterOnCpu, Replace

_GROUPS = "sglang.srt.distributed.parallel_state"
_COLLECTIVES = ("reg_all_gather_into_tensor", "reg_reduce_scatter_tensor", "inplace_all_reduce")


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import collectives

    patches = [
        never_pinned("tensor"),
        Replace(
            f"{_GROUPS}:GroupCoordinator._all_gather_into_tensor",
            "gloo, unlike NCCL, refuses to stack the ranks' tensors along a new dimension",
            collectives.all_gather,
        ),
        Replace(
            f"{_GROUPS}:GroupCoordinator._reduce_scatter_tensor",
            "gloo's takes milliseconds where ranks share cores",
            collectives.reduce_scatter_evenly,
            only_for_speed=True,
        ),
        Replace(
            f"{_GROUPS}:GroupCoordinator.reduce_scatterv",
            "it needs NCCL",
            collectives.reduce_scatter,
        ),
        Replace(
            "sglang.kernels.ops.memory.memcpy_triton:memcpy_triton",
            GPU_KERNEL,
            collectives.copy_span,
        ),
    ]
    for name in _COLLECTIVES:
        patches.append(RegisterOnCpu(f"{_GROUPS}:{name}", "it is not registered for the CPU"))
    return patches


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.attention_dp > 1,
    requires=(dp_controller.FEATURE,),
    patches=_patches,
)
