"""Under attention DP, the ranks and their controller start sooner, and wait at less cost."""

import multiprocessing
from typing import Any

from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature
from graphgate_cpu.patching.patches import Patch, Rewrite, Uses

_CONTROLLER = "sglang.srt.managers.data_parallel_controller:DataParallelController"
_NAP_MS = 25
_SPINNING = "up to 0.5.23 the controller spins while it waits, on a core that a rank needs"


def _wait_and_receive(socket: Any, flags: int = 0) -> Any:
    from sglang.srt.managers.io_struct import sock_recv

    socket.poll(timeout=100)
    return sock_recv(socket, flags=flags)


def _patches() -> list[Patch]:
    return [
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


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.attention_dp > 1,
    devices=BOTH,
    patches=_patches,
)
