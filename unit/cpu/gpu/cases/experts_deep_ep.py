"""DeepEP on two ranks. Expert `e` multiplies a row by `e + 1`, so each token's result is known."""

import torch

from cpu.gpu.ranks import on_ranks
from cpu.gpu.tensors import close, ints, randn

EXPERTS = 4
CHOICES = ([[0, 1], [3, 0], [-1, -1]], [[2, 3], [1, 2]])  # by rank and token


def check_normal(buffer, rank, tokens, choices, weights):
    """Return each token's result, by way of the mode for prefills."""
    per_rank, per_node, per_expert, is_in_rank, _ = buffer.get_dispatch_layout(choices, EXPERTS)
    rows, experts, shares, counts, handle, _ = buffer.dispatch(
        tokens,
        topk_idx=choices,
        topk_weights=weights,
        num_tokens_per_rank=per_rank,
        num_tokens_per_rdma_rank=per_node,
        is_token_in_rank=is_in_rank,
        num_tokens_per_expert=per_expert,
        expert_alignment=4,
    )
    assert experts.tolist() == [[[0, 1], [-1, 0], [1, -1]], [[1, -1], [0, 1], [-1, 0]]][rank]
    assert counts == [4, 4]
    gains = (shares * (2 * rank + experts + 1)).sum(1, keepdim=True)
    return buffer.combine(rows * gains, handle)[0]


def check_low_latency(buffer, rank, tokens, choices, weights):
    """Return each token's result, by way of the mode for decoding, in FP8."""
    from graphgate_cpu.kernels import unrounded

    (values, scales), counts, handle, _, hook = buffer.low_latency_dispatch(
        tokens, choices, 4, EXPERTS, return_recv_hook=True
    )
    assert counts.tolist() == [0, 0]
    hook()
    assert counts.tolist() == [2, 2]
    rows = unrounded.read(values) * scales.repeat_interleave(128, dim=2)
    gains = 2 * rank + ints([1, 2]).view(2, 1, 1)
    return buffer.low_latency_combine(rows * gains, choices, weights, handle)[0]


@on_ranks(2)
def case_tokens_reach_their_experts_and_return(rank, group):
    from deep_ep import Buffer

    torch.manual_seed(rank)
    choices = ints(CHOICES[rank], torch.int64)
    tokens = randn(len(choices), 256)
    weights = randn(len(choices), 2)
    wanted = tokens * (weights * (choices + 1)).sum(1, keepdim=True)
    buffer = Buffer(group, low_latency_mode=True)
    close(check_normal(buffer, rank, tokens, choices, weights), wanted)
    close(check_low_latency(buffer, rank, tokens, choices, weights), wanted)
