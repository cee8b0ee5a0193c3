"""Stands in for NCCL: for its library, which SGLang calls itself, and for torch's calls of it."""

import ctypes
import sys
from collections.abc import Callable
from multiprocessing.connection import Listener
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, distributed

from graphgate_cpu.kernels import NoStandInError, local_sum, refuse_if
from graphgate_cpu.kernels.local_sum import Ranks
from graphgate_cpu.kernels.recorder import kept_whole

_VERSION = 23007
_SUCCESS = 0
_SUM = 0  # of ncclRedOp_t
_TYPES = (  # in the order of ncclDataType_t
    *(torch.int8, torch.uint8, torch.int32, torch.uint32, torch.int64, torch.uint64),
    *(torch.float16, torch.float32, torch.float64, torch.bfloat16),
)
_LISTENERS: dict[str, Listener] = {}  # by address, until their ranks have joined
_COMMUNICATORS: dict[int, Ranks] = {}


def _cells(buffer: ctypes.c_void_p, count: int, datatype: int) -> Tensor:
    """Return the cells at an address, as a view of the tensor that a caller took it from.

    A graph must know whose memory a kernel uses, and NCCL is given only the address.
    """
    dtype = _TYPES[datatype]
    cells = torch.empty(0, dtype=dtype, device="cpu")
    if not count:
        return cells
    frame: Any = sys._getframe(1)
    while frame:
        for local in frame.f_locals.values():
            if isinstance(local, Tensor):
                storage = local.untyped_storage()
                offset = (buffer.value or 0) - storage.data_ptr()
                if 0 <= offset <= storage.nbytes() - count * dtype.itemsize:
                    return cells.set_(storage, offset // dtype.itemsize, (count,))
        frame = frame.f_back
    raise NoStandInError("graphgate's CPU server can't find the tensor that NCCL was given")


@kept_whole
def sum_into(result: Tensor, given: Tensor, ranks: Ranks) -> None:
    """Write the sum of what each rank gives."""
    result.copy_(ranks.sum(given))


@kept_whole
def _gather_into(result: Tensor, given: Tensor, ranks: Ranks) -> None:
    result.copy_(torch.cat(ranks.gather(given)).view(result.shape))


@kept_whole
def _scatter_sum_into(result: Tensor, given: Tensor, ranks: Ranks) -> None:
    result.copy_(ranks.sum(given).reshape(ranks.size, *result.shape)[ranks.rank])


@kept_whole
def _sum_for(root: int, result: Tensor, given: Tensor, ranks: Ranks) -> None:
    total = ranks.sum(given)
    if ranks.rank == root:
        result.copy_(total)


def _get_version(version: Any) -> None:
    version._obj.value = _VERSION


def _get_unique_id(unique_id: Any) -> None:
    """Put in the id where the first rank waits for the others, as NCCL does."""
    listener = local_sum.listen()
    address = str(listener.address)
    _LISTENERS[address] = listener
    ctypes.memmove(unique_id, address.encode(), len(address.encode()))


def _init_rank(comm: Any, size: int, unique_id: Any, rank: int, _config: Any = None) -> None:
    address = bytes(unique_id).rstrip(b"\0").decode()
    if rank == 0:
        ranks = Ranks.gathered_at(_LISTENERS.pop(address), size)
    else:
        ranks = Ranks.joined_at(address, rank, size)
    comm._obj.value = id(ranks)
    _COMMUNICATORS[id(ranks)] = ranks


def _all_reduce(send: Any, receive: Any, count: int, kind: int, op: int, comm: Any, _: Any) -> None:
    refuse_if(op != _SUM, "any reduction of NCCL's but a sum")
    ranks = _COMMUNICATORS[comm.value]
    sum_into(_cells(receive, count, kind), _cells(send, count, kind), ranks)


def _all_gather(send: Any, receive: Any, count: int, kind: int, comm: Any, _: Any) -> None:
    ranks = _COMMUNICATORS[comm.value]
    _gather_into(_cells(receive, count * ranks.size, kind), _cells(send, count, kind), ranks)


def _reduce_scatter(
    send: Any, receive: Any, count: int, kind: int, op: int, comm: Any, _: Any
) -> None:
    refuse_if(op != _SUM, "any reduction of NCCL's but a sum")
    ranks = _COMMUNICATORS[comm.value]
    _scatter_sum_into(_cells(receive, count, kind), _cells(send, count * ranks.size, kind), ranks)


def _reduce(
    send: Any, receive: Any, count: int, kind: int, op: int, root: int, comm: Any, _: Any
) -> None:
    refuse_if(op != _SUM, "any reduction of NCCL's but a sum")
    ranks = _COMMUNICATORS[comm.value]
    result = _cells(receive, count * (ranks.rank == root), kind)
    _sum_for(root, result, _cells(send, count, kind), ranks)


def _broadcast(
    send: Any, receive: Any, count: int, kind: int, root: int, comm: Any, _: Any
) -> None:
    ranks = _COMMUNICATORS[comm.value]
    given = _cells(send, count * (ranks.rank == root), kind)
    _gather_into(_cells(receive, count, kind), given, ranks)


def _between_two_ranks(*_: Any) -> None:
    refuse_if(True, "NCCL's sends from one rank to another")


def _nothing(*_: Any) -> None:
    """Do nothing. Every call is carried out at once, so there is nothing to group or to free."""


_FUNCTIONS: dict[str, Callable[..., None]] = {
    "ncclGetErrorString": _nothing,  # no call gives an error's code
    "ncclGetVersion": _get_version,
    "ncclGetUniqueId": _get_unique_id,
    "ncclCommInitRank": _init_rank,
    "ncclCommInitRankConfig": _init_rank,
    "ncclCommDestroy": _nothing,
    "ncclGroupStart": _nothing,
    "ncclGroupEnd": _nothing,
    "ncclAllReduce": _all_reduce,
    "ncclAllGather": _all_gather,
    "ncclReduceScatter": _reduce_scatter,
    "ncclReduce": _reduce,
    "ncclBroadcast": _broadcast,
    "ncclSend": _between_two_ranks,
    "ncclRecv": _between_two_ranks,
}


def _succeeding(function: Callable[..., None]) -> Callable[..., int]:
    def call(*args: Any) -> int:
        with torch._C.DisableTorchFunction():  # only for speed
            function(*args)
        return _SUCCESS

    return call


def library(_path: str) -> SimpleNamespace:
    """Return what `ctypes.CDLL` would make of NCCL."""
    return SimpleNamespace(**{name: _succeeding(_FUNCTIONS[name]) for name in _FUNCTIONS})


def all_gather(
    output_tensor: Tensor, input_tensor: Tensor, group: Any = None, async_op: bool = False
) -> None:
    """Lay each rank's cells one after another, whatever the two tensors' shapes."""
    refuse_if(async_op, "an all-gather that is waited for later")
    _gather_into(output_tensor, input_tensor, local_sum.ranks_of(group))


def reduce_scatter(
    output: Tensor,
    input: Tensor,
    op: Any = distributed.ReduceOp.SUM,
    group: Any = None,
    async_op: bool = False,
) -> None:
    """Sum over the ranks, and keep this rank's share of the cells."""
    refuse_if(op != distributed.ReduceOp.SUM, "any reduction of NCCL's but a sum")
    refuse_if(async_op, "a reduce-scatter that is waited for later")
    _scatter_sum_into(output, input, local_sum.ranks_of(group))
