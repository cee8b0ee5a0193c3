"""Chooses each token's experts, and sorts the tokens by expert."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

_NO_EXPERT = -1  # for a row of padding, or an expert on another rank


def _route_by_group(logits: Tensor, bias: Tensor, groups: int, kept: int, count: int) -> Tensor:
    """Return each token's experts, from its best groups. A group is as good as its best two."""
    biased = (logits.float().sigmoid() + bias).unflatten(1, (groups, -1))
    worst_groups = biased.topk(2).values.sum(-1).topk(groups - kept, largest=False).indices
    is_left_out = torch.zeros(biased.shape[:2], dtype=torch.bool).scatter(1, worst_groups, True)
    return biased.masked_fill(is_left_out[..., None], -torch.inf).flatten(1).topk(count).indices


@stands_in("flashinfer.fused_topk_deepseek")
@kept_whole
def fused_topk_deepseek(
    scores: Tensor,
    bias: Tensor,
    n_group: int,
    topk_group: int,
    topk: int,
    routed_scaling_factor: float,
    topk_values: Tensor,
    topk_indices: Tensor,
    launch_with_pdl: bool = True,
) -> None:
    """Route as DeepSeek-V3 does. The bias chooses experts, and does not weigh them."""
    experts = _route_by_group(scores, bias, n_group, topk_group, topk)
    weights = scores.float().sigmoid().gather(1, experts)
    topk_values.copy_(routed_scaling_factor * weights / (weights.sum(1, keepdim=True) + 1e-20))
    topk_indices.copy_(experts)


@stands_in("jit.dpsk_v4_mask_topk.run")
def mask_padding(_template: Any, topk_ids: Tensor, num_token_non_padded: Tensor) -> None:
    is_padding = torch.arange(len(topk_ids)) >= num_token_non_padded
    topk_ids.masked_fill_(is_padding[:, None], _NO_EXPERT)


@stands_in("sgl_kernel.moe_align_block_size")
@kept_whole
def moe_align_block_size(
    topk_ids: Tensor,
    num_experts: int,
    block_size: int,
    sorted_token_ids: Tensor,
    experts_ids: Tensor,
    num_tokens_post_pad: Tensor,
    cumsum_buffer: Tensor | None,
    pad_sorted_token_ids: bool = False,
    ignore_invalid_expert: bool = False,
) -> None:
    """List each expert's rows, filled up to whole blocks. `num_experts` counts "none" as one."""
    choices = topk_ids.flatten()
    if pad_sorted_token_ids:
        sorted_token_ids.fill_(len(choices))  # a row that does not exist
    buckets, rows = (choices.long() + 1).sort(stable=True)
    if ignore_invalid_expert:
        rows = rows[buckets > 0]
        buckets = buckets[buckets > 0]
    sizes = torch.zeros(num_experts, dtype=torch.long).index_add(0, buckets, torch.ones_like(rows))
    blocks = (sizes + block_size - 1) // block_size
    padding = blocks * block_size - sizes
    padding_before = padding.cumsum(0) - padding
    sorted_token_ids[torch.arange(len(rows)) + padding_before[buckets]] = rows.int()
    expert_of_block = torch.repeat_interleave(blocks) - 1
    experts_ids[: len(expert_of_block)] = expert_of_block
    num_tokens_post_pad[0] = len(expert_of_block) * block_size


@stands_in("jit.moe_align_single_cta.moe_align_block_size")
def align_in_one_block(
    template: tuple[str, ...],
    topk_ids: Tensor,
    num_buckets: int,
    block_size: int,
    sorted_token_ids: Tensor,
    expert_ids: Tensor,
    num_tokens_post_pad: Tensor,
    pad_sorted_token_ids: bool,
    ignore_invalid_expert: bool,
    cta_threads: int,
) -> None:
    """Do the same, for no more rows and experts than the kernel has threads."""
    if max(topk_ids.numel(), num_buckets) > cta_threads:
        raise RuntimeError("the rows and the experts do not fit one block of threads")
    outputs = (sorted_token_ids, expert_ids, num_tokens_post_pad, None)
    _count_idle_blocks(template, topk_ids, block_size, num_tokens_post_pad)
    moe_align_block_size(
        topk_ids, num_buckets, block_size, *outputs, pad_sorted_token_ids, ignore_invalid_expert
    )


@stands_in("jit.moe_align_block_size.moe_align_block_size")
def align_any_size(
    template: tuple[str, ...],
    topk_ids: Tensor,
    num_experts: int,
    block_size: int,
    sorted_token_ids: Tensor,
    expert_ids: Tensor,
    num_tokens_post_pad: Tensor,
    cumsum_buffer: Tensor,
    pad_sorted_token_ids: bool,
) -> None:
    outputs = (sorted_token_ids, expert_ids, num_tokens_post_pad, cumsum_buffer)
    _count_idle_blocks(template, topk_ids, block_size, num_tokens_post_pad)
    moe_align_block_size(topk_ids, num_experts, block_size, *outputs, pad_sorted_token_ids)


def _count_idle_blocks(
    template: tuple[str, ...], topk_ids: Tensor, block_size: int, counts: Tensor
) -> None:
    """Write how many blocks go to no expert, if the template asks for that."""
    _dtype, counts_idle_blocks, *layouts = template
    refuse_if("true" in layouts, "the other layouts of tokens that are sorted by expert")
    if counts_idle_blocks == "true":
        counts[1:].copy_(((topk_ids < 0).sum() + block_size - 1) // block_size)
