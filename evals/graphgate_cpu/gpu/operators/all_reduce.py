"""SGLang's custom all-reduce."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu import nccl
from graphgate_cpu.gpu.symmetric_memory import Communicator
from graphgate_cpu.gpu.table import stands_in


@stands_in("jit.custom_all_reduce.all_reduce")
def all_reduce(
    _template: Any,
    comm: Communicator,
    input: Tensor,
    algo: str,
    graph_params: Tensor | None,
    use_multicast: bool,
) -> Tensor:
    """Return the sum over the ranks. As the kernel does, refuse what its workspace can't hold."""
    if input.nbytes > _room(comm, algo) and graph_params is None:
        raise RuntimeError(f"{input.nbytes} bytes do not fit the workspace of {algo}")
    if use_multicast:
        raise RuntimeError("multicast was asked for, and the workspace has none")
    total = torch.empty_like(input)
    if algo == "2shot_pull" and graph_params is not None:  # the ranks write into each other's input
        total = input
    nccl.sum_into(total, input, comm.ranks)
    return total


def _room(comm: Communicator, algo: str) -> int:
    """Return the bytes of the largest input that an algorithm can pass through its workspace."""
    if algo.endswith("pull"):
        return int(comm.pull.workspace.nbytes)
    slot_bytes: int = comm.push.workspace.shape[1]
    if algo == "2shot_push":  # a slot holds one rank's share, on its way out and back
        return slot_bytes * int(comm.world_size) // 2
    return slot_bytes
