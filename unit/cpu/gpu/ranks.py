"""Runs a case on several ranks: this process, and forks of it."""

import functools
import os
import tempfile
import traceback
from datetime import timedelta

from torch import distributed

from cpu.gpu.tensors import IS_REAL


@functools.cache
def _patch_for_ranks():
    import sglang

    from graphgate_cpu.features import gpu_ranks
    from graphgate_cpu.patching import applying

    applying.apply_or_exit(gpu_ranks.FEATURE.patches(), sglang.__version__)


def _as_rank(case, rank, size, meeting):
    distributed.init_process_group(
        init_method=meeting, rank=rank, world_size=size, timeout=timedelta(seconds=60)
    )
    try:
        case(rank, distributed.new_group())
    finally:
        distributed.destroy_process_group()


def _fork(work):
    """Do the work in another process, and return that one's id."""
    child = os.fork()
    if child:
        return child
    try:
        work()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def on_ranks(size):
    """Make a case of a function of a rank and its group. A real GPU leaves it out, as it is one."""

    def make(case):
        def run():
            _patch_for_ranks()
            with tempfile.TemporaryDirectory() as folder:
                as_rank = functools.partial(_as_rank, case, size=size, meeting=f"file://{folder}/s")
                children = [_fork(functools.partial(as_rank, rank)) for rank in range(1, size)]
                as_rank(0)
                statuses = [os.waitpid(child, 0)[1] for child in children]
            assert not any(statuses), "the case failed on another rank"

        if IS_REAL:
            run.release = "none"
        return run

    return make
