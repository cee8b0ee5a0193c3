"""Attention DP, in which the TP ranks attend to different requests and share the experts."""

from typing import Any

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import base
from graphgate_cpu.features._shared import GPU_KERNEL, never_pinned
from graphgate_cpu.patching.patches import Patch, RegisterOnCpu, Replace, Rewrite, Uses

_GROUPS = "sglang.srt.distributed.parallel_state"
_COLLECTIVES = ("reg_all_gather_into_tensor", "reg_reduce_scatter_tensor", "inplace_all_reduce")
_SPINNING = "up to 0.5.23 the controller spins while it waits, on a core that a rank needs"


def _wait_and_receive(socket: Any, flags: int = 0) -> Any:
    from sglang.srt.managers.io_struct import sock_recv

    socket.poll(timeout=100)
    return sock_recv(socket, flags=flags)


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import collectives

    patches = [
        never_pinned("tensor"),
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
        Rewrite(
            "sglang.srt.managers.data_parallel_controller:DataParallelController.event_loop",
            _SPINNING,
            "sock_recv",
            _wait_and_receive,
            only_for_speed=True,
        ),
        Uses("sglang.srt.managers.io_struct:sock_recv", _SPINNING),
    ]
    for name in _COLLECTIVES:
        patches.append(RegisterOnCpu(f"{_GROUPS}:{name}", "it is not registered for the CPU"))
    return patches


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.attention_dp > 1,
    builds_on=(base.FEATURE,),
    # All ranks step together, and one that is asleep would hold each request up for a second.
    flags={"sleep-on-idle": False},
    patches=_patches,
)
