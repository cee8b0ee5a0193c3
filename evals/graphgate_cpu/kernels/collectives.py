"""Stands in for the kernels by which ranks exchange rows under attention DP.

Each exchange is made of one all-reduce, as that is the quickest that a twin has.
"""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.kernels import refuse_if


def all_gather(group: Any, output: Tensor, input: Tensor) -> None:
    """Lay each rank's cells one after another, whatever the two tensors' shapes, as NCCL does."""
    shares = input.new_zeros(group.world_size, input.numel())
    shares[group.rank_in_group] = input.flatten()
    torch.distributed.all_reduce(shares, group=group.device_group)
    output.copy_(shares.view(output.shape))


def reduce_scatter_evenly(group: Any, output: Tensor, input: Tensor) -> Tensor:
    """Sum over the ranks, and keep this rank's share of the cells."""
    shares = input.reshape(group.world_size, output.numel()).clone()
    torch.distributed.all_reduce(shares, group=group.device_group)
    return output.copy_(shares[group.rank_in_group].view(output.shape))


def reduce_scatter(group: Any, input_: Tensor, output: Tensor, sizes: list[int]) -> Tensor:
    """Sum over the ranks, and keep this rank's rows."""
    total = input_.clone()
    torch.distributed.all_reduce(total, group=group.device_group)
    return output.copy_(total.split(sizes)[group.rank_in_group])


def copy_span(
    dst: Tensor, src: Tensor, dim: int, offset: Tensor, sz: Tensor, offset_src: bool
) -> None:
    """Copy `sz` rows, from or to `offset`. Both are tensors, which a graph reads on each replay."""
    refuse_if(dim != 0, "a copy of anything but whole rows")
    if not len(src):
        return
    rows = torch.arange(len(dst))
    if offset_src:
        place_in_span = rows
        source_rows = rows + offset
    else:
        place_in_span = rows - offset
        source_rows = place_in_span
    is_inside = (place_in_span >= 0) & (place_in_span < sz)
    is_inside = is_inside.view(-1, *[1] * (dst.ndim - 1))
    dst.copy_(torch.where(is_inside, src[source_rows.clamp(0, len(src) - 1)], dst))
