"""Sums a tensor over ranks on one machine: the first rank adds the others' and sends it back.

gloo passes it round a ring, through two more threads on each rank, which costs far more where
ranks share cores.
"""

import functools
from collections.abc import Callable
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

import torch
from torch import Tensor, distributed

from graphgate_cpu.kernels.recorder import kept_whole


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
    peers = _peers(group)
    if distributed.get_rank(group) == 0:
        for peer in peers:
            tensor += _receive(peer, like=tensor)
        for peer in peers:
            _send(peer, tensor)
    else:
        _send(peers[0], tensor)
        tensor.copy_(_receive(peers[0], like=tensor))


def _send(peer: Connection, tensor: Tensor) -> None:
    peer.send_bytes(_bytes_of(tensor.contiguous()))


def _receive(peer: Connection, *, like: Tensor) -> Tensor:
    tensor = torch.empty(like.shape, dtype=like.dtype)
    if peer.recv_bytes_into(_bytes_of(tensor)) != tensor.nbytes:
        raise RuntimeError("the ranks gave tensors of different sizes to an all-reduce")
    return tensor


def _bytes_of(tensor: Tensor) -> memoryview:
    return memoryview(tensor.view(-1).view(torch.uint8).numpy())


@functools.cache
def _peers(group: Any) -> list[Connection]:
    """Connect a group's first rank to each other one, and return this rank's connections.

    They are in the order of the ranks, so that every launch rounds its sums alike.
    """
    rank = distributed.get_rank(group)
    if rank != 0:
        address = [None]
        distributed.broadcast_object_list(address, group=group, group_src=0)
        first = Client(str(address[0]), "AF_UNIX")
        first.send(rank)
        return [first]
    others = distributed.get_world_size(group) - 1
    by_rank = {}
    with Listener(family="AF_UNIX", backlog=others) as listener:
        distributed.broadcast_object_list([listener.address], group=group, group_src=0)
        for _ in range(others):
            peer = listener.accept()
            by_rank[peer.recv()] = peer
    return [by_rank[number] for number in sorted(by_rank)]
