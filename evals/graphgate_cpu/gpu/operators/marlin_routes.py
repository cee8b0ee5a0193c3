"""What comes before and after Marlin's experts: a lone token's blocks, and the sum of routes."""

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("jit.moe_align_single_token.run")
@kept_whole
def align_single_token(
    template: tuple[str, ...],
    topk_ids: Tensor,
    sorted_ids: Tensor,
    expert_ids: Tensor,
    num_post: Tensor,
    block_size: int,
) -> None:
    """Give each route a block of its own, in the order of their experts."""
    [choices] = topk_ids
    experts, routes = choices.sort(stable=True)
    expert_ids.copy_(experts)
    sorted_ids.fill_(len(routes))  # a route that does not exist
    sorted_ids[::block_size] = routes
    num_post[0] = len(routes) * block_size
    if template[-1] == "true":
        num_post[1] = (experts < 0).sum()


@stands_in("jit.moe_topk_sum.run")
def topk_sum(_template: tuple[str, ...], x: Tensor, out: Tensor, scale: float = 1.0) -> None:
    out.copy_(x.sum(1) * scale)


@stands_in("jit.moe_topk_sum_masked.run")
def topk_sum_masked(
    _template: tuple[str, ...], x: Tensor, topk_ids: Tensor, out: Tensor, scale: float
) -> None:
    """Add up the routes that went to this rank's experts. The others' rows hold garbage."""
    out.copy_(torch.where(topk_ids[..., None] >= 0, x, 0).sum(1) * scale)
