"""A twin's TP ranks sum their tensors without gloo, in which they would spend much of a step."""

from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.patching.patches import Patch, Wrap


def _applies(launch: Launch) -> bool:
    is_on_one_node = launch.settings.size("nnodes") == 1
    return launch.twin is not None and launch.settings.size("tp-size") > 1 and is_on_one_node


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels.local_sum import with_local_sums

    return [
        Wrap(
            "torch.distributed:all_reduce",
            "gloo takes milliseconds for each sum where ranks share cores",
            with_local_sums,
            only_for_speed=True,
        ),
    ]


FEATURE = Feature(__name__, applies=_applies, devices=BOTH, patches=_patches)
