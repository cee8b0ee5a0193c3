"""FlashInfer's MoE from TRT-LLM, a GB300's default. One call routes, multiplies and sums."""

import enum
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

_TILE_ROWS = 128  # of the kernel's epilogue, which decides how rows are shuffled
_RENORMALISING = (1, 4)  # two of FlashInfer's ways to route, which give the same weights


@stands_in("flashinfer.ActivationType")
class ActivationType(enum.IntEnum):
    Gelu = 0
    Silu = 2
    Swiglu = 3
    Geglu = 4
    Relu2 = 6
    Situ = 10


def _shuffled(rows: Tensor, epilogue_tile_m: int) -> Tensor:
    """Return row numbers in the kernel's order: of each 32, every fourth lie together."""
    refuse_if(epilogue_tile_m != _TILE_ROWS, "TRT-LLM's MoE with other tiles")
    return rows.view(-1, 8, 4).mT.flatten()


def _paired(count: int) -> Tensor:
    """Return row numbers that take turns between the two halves."""
    return torch.arange(count).view(2, -1).T.flatten()


@stands_in("flashinfer._maybe_get_cached_w3_w1_permute_indices")
def first_rows_in_order(
    _cache: Any, dst_w3_w1_weight: Tensor, epilogue_tile_m: int, *, is_gated_act_gemm: bool = True
) -> Tensor:
    refuse_if(not is_gated_act_gemm, "TRT-LLM's MoE with no gate")
    return _shuffled(_paired(len(dst_w3_w1_weight)), epilogue_tile_m)


@stands_in("flashinfer.get_w2_permute_indices_with_cache")
def second_rows_in_order(_cache: Any, dst_w2_weight: Tensor, epilogue_tile_m: int) -> Tensor:
    return _shuffled(torch.arange(len(dst_w2_weight)), epilogue_tile_m)


@stands_in("flashinfer.convert_to_block_layout")
def in_blocks(input_tensor: Tensor, blockK: int) -> Tensor:
    """Return a matrix as [block of columns, row, column]."""
    return torch.stack(input_tensor.split(blockK, dim=1))


def _product(rows: Tensor, blocks: Tensor) -> Tensor:
    """Multiply by a matrix that is shuffled and in blocks, and undo the shuffle."""
    product = rows @ blocks.transpose(0, 1).flatten(1).float().T
    return product.unflatten(1, (-1, 4, 8)).mT.flatten(1)


@kept_whole
def _run_experts(
    out: Tensor, x: Tensor, routing: tuple[Tensor, Tensor], weights: Any, numbers: range
) -> None:
    """Write what this rank's experts, which have these numbers, add to each token."""
    shares, chosen = routing
    first, second = weights
    out.zero_()
    for local, expert in enumerate(numbers):
        tokens, places = (chosen == expert).nonzero(as_tuple=True)
        if len(tokens):
            pairs = _product(x[tokens].float(), first[local])
            gated = pairs[:, 0::2] * functional.silu(pairs[:, 1::2])  # the gate comes second
            out[tokens] += _product(gated, second[local]) * shares[tokens, places, None]


@stands_in("flashinfer.trtllm_bf16_moe")
def bf16_moe(
    *,
    routing_logits: Tensor,
    routing_bias: Tensor | None,
    hidden_states: Tensor,
    gemm1_weights: Tensor,
    gemm2_weights: Tensor,
    num_experts: int,
    top_k: int,
    n_group: int | None,
    topk_group: int | None,
    intermediate_size: int,
    local_expert_offset: int,
    local_num_experts: int,
    routed_scaling_factor: float | None = None,
    routing_method_type: int = 0,
    do_finalize: bool = True,
    tune_max_num_tokens: int = 8192,
    activation_type: int = ActivationType.Swiglu,
    gemm1_clamp_limit: Tensor | None = None,
) -> Tensor:
    """Send each token to its likeliest experts, and add up their outputs by a softmax of those."""
    is_plain = routing_bias is None and not n_group and routed_scaling_factor in (None, 1)
    refuse_if(not is_plain or routing_method_type not in _RENORMALISING, "this routing in TRT-LLM")
    is_swiglu = activation_type == ActivationType.Swiglu and gemm1_clamp_limit is None
    refuse_if(not is_swiglu, "TRT-LLM's MoE with another activation than SwiGLU")
    refuse_if(not do_finalize, "TRT-LLM's MoE without its sum")
    if (routing_logits.shape[1], gemm1_weights.shape[2]) != (num_experts, 2 * intermediate_size):
        raise ValueError("the tensors are not of the sizes that TRT-LLM's MoE was told")
    logits, chosen = routing_logits.float().topk(top_k)
    out = torch.empty_like(hidden_states)
    numbers = range(local_expert_offset, local_expert_offset + local_num_experts)
    weights = (gemm1_weights, gemm2_weights)
    _run_experts(out, hidden_states, (logits.softmax(1), chosen), weights, numbers)
    return out
