"""The stand-ins for collectives, between three real processes."""

import subprocess
import sys

import pytest

pytest.importorskip("torch", reason="needs the extra `cpu`")

RANKS = """
import os, sys, types
import torch
from torch import distributed
from graphgate_cpu.kernels import collectives, local_sum

rank = 0
for other in (1, 2):
    if os.fork() == 0:
        rank = other
        break
distributed.init_process_group("gloo", init_method=sys.argv[1], rank=rank, world_size=3)
distributed.all_reduce = local_sum.with_local_sums(distributed.all_reduce)
group = types.SimpleNamespace(world_size=3, rank_in_group=rank, device_group=None)

def show(name, tensor):
    os.write(1, f"{name} {rank}: {tensor.tolist()}\\n".encode())

total = torch.tensor([10.0**rank], dtype=torch.bfloat16)
distributed.all_reduce(total)
show("sum", total)
distributed.all_reduce(torch.empty(0, 4))
largest = torch.tensor([rank])
distributed.all_reduce(largest, distributed.ReduceOp.MAX)
show("max", largest)
stacked = torch.full((3, 1, 2), -1)
collectives.all_gather(group, stacked, torch.tensor([[rank, 5]]))
show("gather", stacked)
share = torch.full((2,), -1)
collectives.reduce_scatter_evenly(group, share, torch.arange(6) * 10**rank)
show("scatter", share)
distributed.barrier()
os._exit(0)
"""


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    meeting = (tmp_path_factory.mktemp("ranks") / "store").as_uri()
    command = [sys.executable, "-c", RANKS, meeting]
    env = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    return subprocess.check_output(command, env=env, text=True, timeout=300).splitlines()


@pytest.mark.parametrize(
    "line",
    [
        "sum 0: [111.0]",
        "sum 2: [111.0]",
        "max 1: [2]",
        "gather 1: [[[0, 5]], [[1, 5]], [[2, 5]]]",
        "scatter 0: [0, 111]",
        "scatter 2: [444, 555]",
    ],
)
def test_a_rank_gets_what_nccl_would_give_it(lines, line):
    assert line in lines
