"""Marlin for experts. A route is one token's visit to one expert, and has a row of the output."""

import torch
from torch import Tensor

from graphgate_cpu.gpu.operators import marlin_layout as layout
from graphgate_cpu.gpu.operators.marlin_types import ScalarType
from graphgate_cpu.gpu.operators.marlin_weights import Matrix, require
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

_ELSEWHERE = -1  # the expert of a block whose routes go to another rank


@stands_in("jit.moe_wna16_marlin.moe_wna16_marlin_gemm")
@kept_whole
def moe_wna16_marlin_gemm(
    template: tuple[str, ...],
    a: Tensor,
    c: Tensor,
    b_q_weight: Tensor,
    b_bias: Tensor,
    b_scales: Tensor,
    global_scale: Tensor,
    b_zeros: Tensor,
    g_idx: Tensor,
    perm: Tensor,
    workspace: Tensor,
    sorted_token_ids: Tensor,
    expert_ids: Tensor,
    num_tokens_post_padded: Tensor,
    topk_weights: Tensor,
    a_tmp: Tensor,
    c_tmp: Tensor,
    moe_block_size: int,
    top_k: int,
    mul_topk_weights: bool,
    is_ep: bool,
    b_q_type_id: int,
    size_m: int,
    size_n: int,
    size_k: int,
    has_act_order: bool,
    has_bias: bool,
    is_k_full: bool,
    has_zp: bool,
    num_groups: int,
    group_size: int,
    use_atomic_add: bool,
    use_fp32_reduce: bool,
    is_zp_float: bool,
) -> None:
    """Write into `c` the row of each route that the blocks list, and leave the other rows."""
    refuse_if(is_zp_float, "Marlin with zeros that are floats")
    refuse_if(has_bias and global_scale.numel(), "Marlin's experts with both NVFP4 and a bias")
    require(moe_block_size in (8, 16, 32, 48, 64), f"other blocks than of {moe_block_size} routes")
    require(a.shape == (size_m, size_k), "a row of activations for each token")
    require(c.shape == (size_m * top_k, size_n), "a row of outputs for each route")
    require(num_groups == b_scales.shape[1], "a row of scales for each group")
    if not has_act_order:
        is_lone = num_groups == 1 and group_size == -1
        require(is_lone or group_size * num_groups == size_k, "groups that cover the inputs")
    is_sorted, zeroes_elsewhere, has_count = [flag == "true" for flag in template[-3:]]
    experts = expert_ids[: int(num_tokens_post_padded[0]) // moe_block_size]
    _check_blocks(experts, num_tokens_post_padded, is_sorted=is_sorted, has_count=has_count)
    blocks = sorted_token_ids[: len(experts) * moe_block_size].view(-1, moe_block_size)
    absent = torch.empty(0)
    for expert in experts.unique().tolist():
        routes = blocks[experts == expert].flatten()
        routes = routes[routes < len(c)]
        if expert == _ELSEWHERE:
            if zeroes_elsewhere:
                c[routes] = 0
            continue
        matrix = Matrix(
            kind=ScalarType.from_id(b_q_type_id),
            words=b_q_weight[expert],
            scales=b_scales[expert],
            global_scale=global_scale.flatten()[expert : expert + 1],
            zeros=b_zeros[expert] if has_zp else absent,
            groups=g_idx[expert] if has_act_order else absent,
            order=perm[expert] if has_act_order else absent,
            is_k_full=is_k_full,
        )
        outputs = matrix.applied(a[routes // top_k])
        if has_bias:
            outputs += layout.of_outputs(b_bias[expert])
        if mul_topk_weights:
            outputs *= topk_weights.flatten()[routes, None]
        c[routes] = outputs.to(c.dtype)


def _check_blocks(experts: Tensor, counts: Tensor, *, is_sorted: bool, has_count: bool) -> None:
    """Fail if the caller's promises are false, as the kernel then looks at no block to check."""
    elsewhere = int((experts == _ELSEWHERE).sum())
    if is_sorted:
        require((experts[:elsewhere] == _ELSEWHERE).all(), "the blocks for other ranks first")
    if has_count:
        require(counts[1:].tolist() == [elsewhere], "the count of the blocks for other ranks")
