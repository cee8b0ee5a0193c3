"""Exchanges tensors between ranks on one machine, through the first of them.

gloo passes them round a ring, through two more threads on each rank, which costs far more where
ranks share cores.
"""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Client, Connection, Listener
from typing import Any, Self

import torch
from torch import Tensor, distributed

from graphgate_cpu.kernels.recorder import kept_whole


@dataclass(frozen=True, eq=False)
class Ranks:
    """A group of ranks, as one of them sees it. Each must make the same calls, in one order."""

    rank: int
    size: int
    # The first rank's are in the order of the ranks, so that every launch rounds its sums alike.
    peers: list[Connection]

    @classmethod
    def gathered_at(cls, listener: Listener, size: int) -> Self:
        """Wait, as the first rank, until all the others have joined."""
        by_rank = {}
        with listener:
            for _ in range(size - 1):
                peer = listener.accept()
                by_rank[peer.recv()] = peer
        return cls(0, size, [by_rank[rank] for rank in sorted(by_rank)])

    @classmethod
    def joined_at(cls, address: str, rank: int, size: int) -> Self:
        """Join the first rank, which listens at this address."""
        first = Client(address, "AF_UNIX")
        first.send(rank)
        return cls(rank, size, [first])

    def sum(self, tensor: Tensor) -> Tensor:
        """Return the sum of every rank's tensor, in new memory."""
        if self.rank != 0:
            _send(self.peers[0], tensor)
            return _receive_like(self.peers[0], tensor)
        total = tensor.clone()
        for peer in self.peers:
            total += _receive_like(peer, tensor)
        for peer in self.peers:
            _send(peer, total)
        return total

    def gather(self, tensor: Tensor) -> list[Tensor]:
        """Return every rank's cells, flattened. Their numbers may differ."""
        if self.rank != 0:
            _send(self.peers[0], tensor)
            return [_receive(self.peers[0], tensor.dtype) for _ in range(self.size)]
        parts = [tensor.flatten().clone()]
        for peer in self.peers:
            parts.append(_receive(peer, tensor.dtype))
        for peer in self.peers:
            for part in parts:
                _send(peer, part)
        return parts


def listen() -> Listener:
    """Open the socket at which a group's ranks join its first. It is a file, and has no port."""
    return Listener(family="AF_UNIX", backlog=64)


@functools.cache
def ranks_of(group: Any) -> Ranks:
    """Connect the ranks of one of torch's groups. All of them must call this together."""
    rank = distributed.get_rank(group)
    size = distributed.get_world_size(group)
    if rank != 0:
        address = [None]
        distributed.broadcast_object_list(address, group=group, group_src=0)
        return Ranks.joined_at(str(address[0]), rank, size)
    listener = listen()
    distributed.broadcast_object_list([listener.address], group=group, group_src=0)
    return Ranks.gathered_at(listener, size)


def with_local_sums(all_reduce: Callable[..., Any]) -> Callable[..., Any]:
    """Return an all-reduce that leaves all but plain, blocking sums to the given one."""

    def reduce(
        tensor: Tensor,
        op: Any = distributed.ReduceOp.SUM,
        group: Any = None,
        async_op: bool = False,
    ) -> Any:
        if op != distributed.ReduceOp.SUM or async_op:
            return all_reduce(tensor, op, group, async_op)
        _sum_in_place(tensor, group)
        return None

    return reduce


@kept_whole
def _sum_in_place(tensor: Tensor, group: Any) -> None:
    with torch._C.DisableTorchFunction():  # only for speed
        tensor.copy_(ranks_of(group).sum(tensor))


def _send(peer: Connection, tensor: Tensor) -> None:
    cells = tensor.contiguous().view(-1)
    if cells.stride(0) != 1:  # any stride counts as contiguous for fewer than two cells
        cells = cells.new_empty(len(cells)).copy_(cells)
    peer.send_bytes(memoryview(cells.view(torch.uint8).numpy()))


def _receive(peer: Connection, dtype: torch.dtype) -> Tensor:
    message = bytearray(peer.recv_bytes())
    if not message:
        return torch.empty(0, dtype=dtype, device="cpu")
    return torch.frombuffer(message, dtype=dtype)


def _receive_like(peer: Connection, tensor: Tensor) -> Tensor:
    cells = _receive(peer, tensor.dtype)
    if len(cells) != tensor.numel():
        raise RuntimeError("the ranks gave tensors of different sizes to an all-reduce")
    return cells.view(tensor.shape)
