"""A shortcut for the fused MoE's product in block FP8, whose kernel takes one block of K a step.

Which rows go to which expert, the scales, and all strides are still worked out by SGLang.
"""

import torch
from torch import Tensor
from triton import cdiv

from graphgate_cpu.interpreter.shortcut_table import Launch, shortcut, strided
from graphgate_cpu.kernels import unrounded

_REMOTE = -1  # in place of an expert that another rank has
_UNUSUAL_TENSORS = ("a_desc", "b_desc", "bias_ptr")
_UNUSUAL_SWITCHES = (
    "use_int8_w8a8",
    "use_int8_w8a16",
    "c_sorted",
    "FUSE_ADD_TO_OUTPUT",
    "MASK_OUTPUT",
    "FUSE_SUM_ALL_REDUCE",
    "FUSE_SWIGLU",
)


@shortcut("fused_moe_kernel", "6ec4438354fe", "b8b48a18c754")
def multiply_by_experts(launch: Launch) -> bool:
    """Multiply each routed row by its expert's matrix, and write zeros for a remote expert."""
    if not (_is_plain_block_fp8(launch) and _tiles_fit(launch)):
        return False
    blocks = cdiv(int(launch.num_tokens_post_padded_ptr), launch.BLOCK_SIZE_M)
    listed = blocks * launch.BLOCK_SIZE_M
    if listed > launch.EM:
        return False
    routes = strided(launch.sorted_token_ids_ptr, (listed,), (1,)).long()
    experts = strided(launch.expert_ids_ptr, (blocks,), (1,)).repeat_interleave(launch.BLOCK_SIZE_M)
    is_real = routes < launch.num_valid_tokens
    routes = routes[is_real]
    experts = experts[is_real]
    if not len(routes) or routes.min() < 0 or experts.min() < _REMOTE:
        return False

    rows = _dequantised_rows(launch, routes // launch.top_k)
    products = torch.zeros(len(routes), launch.N)
    for expert in set(experts.tolist()) - {_REMOTE}:
        is_its = experts == expert
        products[is_its] = rows[is_its] @ _dequantised_matrix(launch, expert).T
    count = int(routes.max()) + 1
    if launch.MUL_ROUTED_WEIGHT:
        weights = strided(launch.topk_weights_ptr, (count, 1), (1, 0))[routes]
        products *= weights.masked_fill(experts[:, None] == _REMOTE, 0)
    out = strided(launch.c_ptr, (count, launch.N), (launch.stride_cm, launch.stride_cn))
    out[routes] = products
    return True


def _is_plain_block_fp8(launch: Launch) -> bool:
    """Say whether a launch is in block FP8, with float32 around it, and fuses nothing."""
    arguments = vars(launch)
    if any(arguments[name] is not None for name in _UNUSUAL_TENSORS):
        return False
    if any(arguments[name] for name in _UNUSUAL_SWITCHES) or launch.A_OUTPUT_SLICES != 1:
        return False
    if not (launch.use_fp8_w8a8 and launch.group_n > 0 and launch.group_k > 0):
        return False
    in_fp8 = launch.a_ptr.dtype == launch.b_ptr.dtype == unrounded.FP8
    wide = (launch.a_scale_ptr, launch.b_scale_ptr, launch.c_ptr)
    in_float32 = all(tensor.dtype == torch.float32 for tensor in wide)
    return bool(in_fp8 and in_float32 and launch.compute_type.is_fp32())


def _tiles_fit(launch: Launch) -> bool:
    """Say whether the grid covers the product, and each tile finds the scales of its own cells."""
    tiles = cdiv(launch.EM, launch.BLOCK_SIZE_M) * cdiv(launch.N, launch.BLOCK_SIZE_N)
    has_whole_blocks = launch.K % launch.group_k == 0 and launch.N % launch.group_n == 0
    fits_k = launch.group_k % launch.BLOCK_SIZE_K == 0
    fits_n = launch.group_n < launch.BLOCK_SIZE_N or launch.group_n % launch.BLOCK_SIZE_N == 0
    return bool(launch.grid == (tiles, 1, 1) and has_whole_blocks and fits_k and fits_n)


def _dequantised_rows(launch: Launch, tokens: Tensor) -> Tensor:
    """Return these rows of the input, times their scales."""
    count = int(tokens.max()) + 1
    groups = launch.K // launch.group_k
    rows = strided(launch.a_ptr, (count, launch.K), (launch.stride_am, launch.stride_ak))
    scales = strided(launch.a_scale_ptr, (count, groups), (launch.stride_asm, launch.stride_ask))
    return unrounded.read(rows, tokens) * scales[tokens].repeat_interleave(launch.group_k, 1)


def _dequantised_matrix(launch: Launch, expert: int) -> Tensor:
    """Return one expert's matrix, times its scales."""
    strides = (launch.stride_bn, launch.stride_bk)
    matrix = strided(launch.b_ptr, (launch.N, launch.K), strides, expert * launch.stride_be)
    shape = (launch.N // launch.group_n, launch.group_n, launch.K // launch.group_k, launch.group_k)
    strides_of_scales = (launch.stride_bsn, 0, launch.stride_bsk, 0)
    scales = strided(launch.b_scale_ptr, shape, strides_of_scales, expert * launch.stride_bse)
    return (unrounded.read(matrix).view(shape) * scales).view(launch.N, launch.K)
