"""Attention DP, in which the TP ranks attend to different requests and share the experts."""

import multiprocessing
from typing import Any

from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import GPU_KERNEL, never_pinned
from graphgate_cpu.patching.patches import Patch, RegisterOnCpu, Replace, Rewrite, Uses

_GROUPS = "sglang.srt.distributed.parallel_state"
_COLLECTIVES = ("reg_all_gather_into_tensor", "reg_reduce_scatter_tensor", "inplace_all_reduce")
_CONTROLLER = "sglang.srt.managers.data_parallel_controller:DataParallelController"
_NAP_MS = 25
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
        Rewrite(
            f"{_CONTROLLER}.launch_tensor_parallel_group",
            "these ranks start from the main thread, so they can fork and share its imports",
            "mp.Process",
            multiprocessing.get_context("fork").Process,
            only_for_speed=True,
        ),
        Rewrite(
            "sglang.srt.managers.scheduler_components.idle_sleeper:IdleSleeper.maybe_sleep",
            "all ranks step together, so one that sleeps holds up a request to any other",
            "1000",
            _NAP_MS,
            only_for_speed=True,
        ),
        Rewrite(
            f"{_CONTROLLER}.event_loop",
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
    patches=_patches,
)
