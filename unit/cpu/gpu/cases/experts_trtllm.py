"""TRT-LLM's MoE, with weights laid out as SGLang does it, against every expert on every token."""

import torch

from cpu.gpu.tensors import HALF, IS_REAL, close, randn

EXPERTS = 8
WIDTH = 128


def laid_out(matrices, order_of):
    from flashinfer.fused_moe.core import convert_to_block_layout

    tiles = []
    for matrix in matrices.view(torch.uint8):
        tiles.append(convert_to_block_layout(matrix[order_of({}, matrix, 128)], 128))
    return torch.stack(tiles).view(HALF)


def case_the_order_of_the_rows():
    """The first rows are those of FlashInfer's table, and a gate's lie 128 after its inputs'."""
    from flashinfer.fused_moe import core

    matrix = randn(256, WIDTH).view(torch.uint8)
    second = core.get_w2_permute_indices_with_cache({}, matrix, 128)
    assert second[:10].tolist() == [0, 4, 8, 12, 16, 20, 24, 28, 1, 5]
    first = core._maybe_get_cached_w3_w1_permute_indices({}, matrix, 128)
    assert first[6:10].tolist() == [12, 14, 128, 130]


def case_bf16_moe():
    from flashinfer.fused_moe import core, trtllm_bf16_moe

    if IS_REAL and torch.cuda.get_device_capability() < (10, 0):
        return  # only a Blackwell has it
    tokens = randn(5, WIDTH)
    logits = randn(5, EXPERTS)
    up, gate, down = randn(3, 4, WIDTH, WIDTH) / WIDTH**0.5
    out = trtllm_bf16_moe(
        routing_logits=logits,
        routing_bias=None,
        hidden_states=tokens,
        gemm1_weights=laid_out(
            torch.cat([up, gate], dim=1), core._maybe_get_cached_w3_w1_permute_indices
        ),
        gemm2_weights=laid_out(down, core.get_w2_permute_indices_with_cache),
        num_experts=EXPERTS,
        top_k=3,
        n_group=None,
        topk_group=None,
        intermediate_size=WIDTH,
        local_expert_offset=4,
        local_num_experts=4,
        routing_method_type=1,
    )
    odds = logits.float().exp() * (logits >= logits.sort().values[:, -3, None])
    shares = (odds / odds.sum(1, keepdim=True)).T[4:, :, None]
    outputs = (torch.nn.functional.silu(tokens @ gate.mT) * (tokens @ up.mT)) @ down.mT
    close(out, (outputs * shares).sum(0))
