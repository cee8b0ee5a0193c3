"""Stands in for the memory that ranks reach over NVLink, and for the objects that describe it.

Only the custom all-reduce uses it, whose stand-in needs its sizes and its ranks. There is no
multicast, so SGLang leaves its other collectives to NCCL.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.distributed.distributed_c10d import _resolve_process_group

from graphgate_cpu.kernels import local_sum
from graphgate_cpu.kernels.local_sum import Ranks

_GROUP = "symmetric_over"  # an attribute of a storage
_STALE = 255  # what each byte of new memory holds


def empty(*size: Any, dtype: Any = None, device: Any = None) -> Tensor:
    return torch.empty(*size, dtype=dtype, device=device)


def rendezvous(tensor: Tensor, group: Any) -> "SymmetricMemory":
    """Note which ranks share a tensor's memory."""
    setattr(tensor.untyped_storage(), _GROUP, group)
    tensor.untyped_storage().fill_(_STALE)
    return SymmetricMemory(tensor, group.rank())


@dataclass(frozen=True)
class SymmetricMemory:
    """Takes the place of torch's `_SymmetricMemory`."""

    tensor: Tensor
    rank: int
    multicast_ptr: int = 0

    @staticmethod
    def has_multicast_support(_kind: Any, _index: int) -> bool:
        return False

    @staticmethod
    def empty_strided_p2p(size: Any, stride: Any, dtype: Any, device: Any, name: Any) -> Tensor:
        tensor = torch.empty_strided(size, stride, dtype=dtype, device=device)
        setattr(tensor.untyped_storage(), _GROUP, _resolve_process_group(name))
        return tensor

    @staticmethod
    def rendezvous(tensor: Tensor) -> "SymmetricMemory":
        return rendezvous(tensor, getattr(tensor.untyped_storage(), _GROUP))

    def get_buffer(self, rank: int, sizes: Sequence[int], dtype: torch.dtype) -> Tensor:
        """Return a rank's memory. Another rank's has a shape, but no values."""
        if rank == self.rank:
            return self.tensor.view(dtype).view(sizes)
        return torch.empty(sizes, dtype=dtype, device="meta")


class Plane:
    """Takes the place of `PushPlane` and `PullPlane`: the memory through which a sum passes."""

    def __init__(
        self,
        rank: int,
        world_size: int,
        *,
        workspaces: list[Tensor] | None = None,
        semaphores: list[Tensor] | None = None,
        **_: Any,
    ) -> None:
        self.rank = rank
        self.world_size = world_size
        self.workspace = _part_of(rank, workspaces)
        self.semaphores = _part_of(rank, semaphores)


def _part_of(rank: int, parts: list[Tensor] | None) -> Tensor:
    if parts is None:
        return torch.empty(0)
    return parts[rank]


def _check_layout(push: Plane, pull: Plane) -> None:
    """Raise where the kernels would mix up two ranks' values, or take stale bytes for a signal."""
    if push.workspace.count_nonzero() or pull.semaphores.count_nonzero():
        raise RuntimeError("the all-reduce's workspace was not filled with zeros")
    if len(push.workspace) != 2 * push.world_size:
        raise RuntimeError("the all-reduce's workspace needs two slots for each rank")
    end = 0
    for part in sorted((push.workspace, pull.workspace, pull.semaphores), key=Tensor.data_ptr):
        if part.data_ptr() < end:
            raise RuntimeError("the parts of the all-reduce's workspace overlap")
        end = part.data_ptr() + part.nbytes


class Communicator:
    """Takes the place of SGLang's compiled class of that name."""

    def __init__(self, push: Plane, pull: Plane | None = None) -> None:
        self.push = push
        self.pull = pull or Plane(push.rank, push.world_size)
        _check_layout(self.push, self.pull)
        self.rank = push.rank
        self.world_size = push.world_size
        self.ranks: Ranks = local_sum.ranks_of(getattr(push.workspace.untyped_storage(), _GROUP))


class IPCManager:
    """Takes the place of the class by which ranks reach the inputs of each other's graphs."""

    def batch_get_handles(self, pointers: list[int]) -> list[tuple[list[int], int]]:
        return [([], pointer) for pointer in pointers]

    def batch_open_handles(self, handles: list[tuple[list[int], int]]) -> list[int]:
        return [pointer for _, pointer in handles]

    def destroy(self) -> None:
        """Do nothing, as nothing was opened."""
