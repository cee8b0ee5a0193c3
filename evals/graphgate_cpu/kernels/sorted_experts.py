"""Plain PyTorch in the place of the kernels that sort tokens by expert, run those, and sum up."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole
from graphgate_cpu.kernels.routed_lora import Route


def in_blocks(topk_ids: Tensor, block_size: int, num_experts: int, **_options: Any) -> Any:
    """Sort pairs into blocks of one expert each. Return them, each block's expert, and their count.

    Pairs whose expert is -1 come first, in blocks of their own.
    """
    blocks = -(-topk_ids.numel() // block_size) + num_experts + 1
    pairs = torch.empty(blocks * block_size, dtype=torch.int32)
    experts = torch.empty(blocks, dtype=torch.int32)
    padded_count = torch.empty(1, dtype=torch.int32)
    _sort(topk_ids, block_size, pairs, experts, padded_count)
    return pairs, experts, padded_count


@kept_whole
def _sort(ids: Tensor, block_size: int, pairs: Tensor, experts: Tensor, count: Tensor) -> None:
    pairs.fill_(ids.numel())
    experts.fill_(-1)
    block = 0
    for expert in ids.unique().tolist():
        its_pairs = (ids.flatten() == expert).nonzero().flatten()
        blocks = -(-len(its_pairs) // block_size)
        pairs[block * block_size :][: len(its_pairs)] = its_pairs
        experts[block : block + blocks] = expert
        block += blocks
    count.fill_(block * block_size)


def multiply(
    A: Tensor,
    B: Tensor,
    bias: Tensor | None,
    C: Tensor,
    A_scale: Tensor | None,
    B_scale: Tensor | None,
    B_zp: Tensor | None,
    topk_weights: Tensor,
    topk_ids: Tensor,
    sorted_token_ids: Tensor,
    expert_ids: Tensor,
    num_tokens_post_padded: Tensor,
    mul_routed_weight: bool,
    top_k: int,
    config: dict[str, Any],
    compute_type: Any,
    use_fp8_w8a8: bool,
    use_int8_w8a8: bool,
    use_int8_w8a16: bool,
    use_int4_w4a16: bool,
    per_channel_quant: bool,
    block_shape: list[int] | None = None,
) -> None:
    """Write each pair's row of C: its row of A, times its expert's matrix in B."""
    refuse_if(B_scale is not None, "quantised experts")
    refuse_if(bias is not None or mul_routed_weight, "an expert's bias or weight in its product")
    tensors = (sorted_token_ids, expert_ids, num_tokens_post_padded)
    _multiply(A, B, C, Route(*tensors, config["BLOCK_SIZE_M"], topk_ids.numel(), top_k))


@kept_whole
def _multiply(rows: Tensor, matrices: Tensor, output: Tensor, route: Route) -> None:
    for expert, pairs in route.by_bucket():
        if expert >= 0:
            output[pairs] = rows[pairs // route.pairs_per_token] @ matrices[expert].T


def activate(
    gateup_rows: Tensor,
    gate_up_delta: Tensor | None,
    act_out_rows: Tensor,
    activation_lora_input: Tensor | None,
    pair_to_row: Tensor,
    topk_ids: Tensor,
    *,
    num_local_experts: int,
    gate_first: bool = True,
    interleaved: bool = False,
    activation: str = "silu",
    act_quant: None = None,
) -> None:
    """Add each pair's adapter, if there is any, to its gate and up rows, and multiply those."""
    is_usual = gate_first and not interleaved and activation == "silu" and act_quant is None
    refuse_if(not is_usual, "any activation of experts but a gated SiLU in float")
    _activate(gateup_rows, gate_up_delta, act_out_rows, activation_lora_input, pair_to_row)


@kept_whole
def _activate(
    gate_up: Tensor, delta: Tensor | None, by_row: Tensor, by_pair: Tensor | None, rows: Tensor
) -> None:
    is_routed = rows >= 0
    routed = rows[is_routed].long()
    summed = gate_up[routed]
    if delta is not None:
        summed += delta.flatten(0, 1)[is_routed]
    gate, up = summed.chunk(2, dim=1)
    by_row[routed] = silu(gate) * up
    if by_pair is not None:
        by_pair.zero_().flatten(0, 1)[is_routed] = by_row[routed]


def sum_up(
    down_rows: Tensor,
    output: Tensor,
    pair_to_row: Tensor,
    topk_weights: Tensor,
    routed_scaling_factor: float,
    *,
    lora_delta: Tensor | None,
) -> None:
    """Write each token's weighted sum of what its experts and their adapters gave."""
    rows = pair_to_row.view(topk_weights.shape).long()
    of_pairs = down_rows[rows]
    if lora_delta is not None:
        of_pairs = of_pairs + lora_delta
    weighted = torch.where(rows[..., None] >= 0, of_pairs * topk_weights[..., None], 0)
    output.copy_(weighted.sum(dim=1) * routed_scaling_factor)


def sum_up_many(
    down_output: Tensor,
    output: Tensor,
    src2dst: Tensor,
    topk_ids: Tensor,
    topk_weights: Tensor,
    topk: int,
    num_tokens: int,
    hidden_size: int,
    routed_scaling_factor: float,
    lora_delta: Tensor | None = None,
) -> None:
    """Do as `sum_up` does, under the parameters of the kernel for a large batch."""
    sum_up(down_output, output, src2dst, topk_weights, routed_scaling_factor, lora_delta=lora_delta)
