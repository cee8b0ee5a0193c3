"""Mamba's convolution, against PyTorch's, and FlashInfer's delta rule, against its formula."""

import torch
from torch.nn import functional

from cpu.gpu.tensors import close, ints, randn

CHANNELS = 16
HEAD = 128


def convolved(inputs, weight, bias):
    rows = inputs.float().cpu()
    return functional.conv1d(
        rows, weight.float().cpu()[:, None], bias.float().cpu(), groups=CHANNELS
    )


def case_prompts_are_convolved_from_their_states():
    from sglang.kernels.ops.mamba.causal_conv1d import causal_conv1d_fwd

    weight = randn(CHANNELS, 4)
    bias = randn(CHANNELS)
    inputs = randn(CHANNELS, 8)
    states = randn(3, CHANNELS, 3)
    warm = torch.cat([states[2], inputs[:, :2]], dim=1)
    cold = functional.pad(inputs[:, 2:7], (3, 0))
    padding = inputs[:, 7].clone()
    requests = (ints([0, 2, 7, 8]), ints([2, 1, -1]), ints([1, 0, 0], torch.bool))
    causal_conv1d_fwd(inputs, weight, bias, states, *requests, True, -1)
    close(inputs[:, :2], functional.silu(convolved(warm, weight, bias)))
    close(inputs[:, 2:7], functional.silu(convolved(cold, weight, bias)))
    close(inputs[:, 7], padding)
    close(states[2], warm[:, -3:])
    close(states[1], cold[:, -3:])


def case_a_step_is_convolved_from_its_state():
    from sglang.kernels.ops.mamba.causal_conv1d import causal_conv1d_update

    weight = randn(CHANNELS, 4)
    bias = randn(CHANNELS)
    inputs = randn(2, CHANNELS, 1)
    states = randn(3, CHANNELS, 3)
    window = torch.cat([states[1], inputs[0]], dim=1)
    last = states[-1].clone()
    causal_conv1d_update(inputs, states, weight, bias, False, None, ints([1, -1]), -1)
    close(inputs[0], convolved(window, weight, bias))
    close(states[1], window[:, 1:])
    close(states[-1], last)


def by_the_formula(state, q, k, v, kept, step):
    """Return one head's outputs, and its state after each token."""
    outputs = []
    states = []
    tokens = (part.float().cpu() for part in (q, k, v, kept, step))
    state = state.cpu()
    for query, key, value, alpha, beta in zip(*tokens, strict=True):
        state = alpha * (state - beta * (state @ key).outer(key)) + beta * value.outer(key)
        outputs.append(state @ query / HEAD**0.5)
        states.append(state)
    return torch.stack(outputs), states


def case_the_delta_rule_keeps_checkpoints():
    from flashinfer.gdn_prefill import chunk_gated_delta_rule

    q = functional.normalize(randn(70, 2, HEAD), dim=-1)
    k = functional.normalize(randn(70, 2, HEAD), dim=-1)
    v = randn(70, 4, HEAD)
    kept = 1 - torch.rand(70, 4, device="cuda") / 10
    step = torch.rand(70, 4, device="cuda")
    first = randn(2, 4, HEAD, HEAD, dtype=torch.float32)
    checkpoints = torch.zeros_like(first[:1])
    outputs, last = chunk_gated_delta_rule(
        q=q,
        k=k,
        v=v,
        g=kept,
        beta=step,
        initial_state=first,
        output_final_state=True,
        cu_seqlens=ints([0, 3, 70], torch.int64),
        output_state=torch.empty_like(first),
        state_checkpoints=checkpoints,
        checkpoint_cu_starts=ints([0, 0, 1], torch.int64),
        checkpoint_every_n_tokens=64,
    )
    of_one_head = (q[3:, 0], k[3:, 0], v[3:, 1], kept[3:, 1], step[3:, 1])
    wanted, states = by_the_formula(first[1, 1], *of_one_head)
    close(outputs[3:, 1], wanted)
    close(checkpoints[0, 1], states[63])
    close(last[1, 1], states[-1])
