"""Shares this machine's cores among the ranks, unless the caller's variables do."""

import itertools
import os

from graphgate.twins.devices import BOTH
from graphgate_cpu.feature import Feature, Launch, always

_THREADS = "OMP_NUM_THREADS"
_BINDING = "SGLANG_CPU_OMP_THREADS_BIND"


def _cores_per_rank(launch: Launch) -> int:
    return max(1, len(os.sched_getaffinity(0)) // launch.settings.ranks_per_node)


def _threads(launch: Launch) -> str | None:
    """Return how many threads each rank gets."""
    if _THREADS in launch.settings.env:
        return None
    if launch.twin:
        return "1"  # so small a model only makes more of them spin
    return str(_cores_per_rank(launch))


def _binding(launch: Launch) -> str | None:
    """List the cores of each rank on this node, as `0,1|2,3`. With too few, ranks share them."""
    if _BINDING in launch.settings.env:
        return None
    cores = itertools.cycle(sorted(os.sched_getaffinity(0)))
    shares = []
    for _ in range(launch.settings.ranks_per_node):
        share = itertools.islice(cores, _cores_per_rank(launch))
        shares.append(",".join(map(str, share)))
    return "|".join(shares)


FEATURE = Feature(
    __name__, applies=always, devices=BOTH, env={_THREADS: _threads, _BINDING: _binding}
)
