"""What each variant takes of this machine, which decides how many can run side by side."""

import os
from collections.abc import Collection
from dataclasses import dataclass

from graphgate.engine.settings import Settings
from graphgate.launch import gpus
from graphgate.plan.outline import Outline
from graphgate.suite import layout

_MOST_CORES = 4  # so that the servers fit the memory of a free CI runner


@dataclass(frozen=True)
class Shares:
    """What some variants need of this machine's GPUs, or of its cores if they are all twins."""

    needs: dict[str, int]  # by variant. One that needs 0 runs alone
    cores: int  # 0 where it is GPUs that are shared

    def pool(self) -> gpus.Pool:
        """Make the pool from which the variants take their turns."""
        return gpus.Pool(list(self.needs.values()), self.cores)


def shares(outline: Outline, names: Collection[str]) -> Shares:
    """Work out what these variants of the outline need."""
    cores = _cores_to_share(outline, names)
    return Shares({name: _need(outline, name, cores) for name in names}, cores)


def _cores_to_share(outline: Outline, names: Collection[str]) -> int:
    """Count the cores on which twins may run side by side, or 0 if they may not."""
    spec = outline.suite.spec
    if spec.long_prompts or spec.largest_image:
        return 0  # checks of time and memory need the machine alone
    if not all(outline.of(name).twin for name in names):
        return 0
    return min(len(os.sched_getaffinity(0)), _MOST_CORES)


def _need(outline: Outline, name: str, cores: int) -> int:
    """Count the cores, or else the GPUs, that a variant needs."""
    variant = outline.variants[name]
    settings = Settings(variant.args, variant.env)
    if cores:
        ranks = settings.ranks * len(layout.servers(variant.args))
        return min(ranks, cores)  # a twin's rank uses one core
    if settings.picks_own_gpus:
        return 0
    return outline.of(name).gpus(variant)
