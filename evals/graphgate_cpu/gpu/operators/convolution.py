"""Mamba's short causal convolution, in place. Its state is a request's last inputs."""

import itertools
from typing import Any

from torch import Tensor
from torch.nn import functional

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import linear_attention as linear
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("jit.causal_conv1d.causal_conv1d_fwd")
@kept_whole
def convolve_prompts(
    _template: Any,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    conv_states: Tensor,
    query_start_loc: Tensor,
    cache_indices: Tensor,
    has_initial_state: Tensor | None,
    silu_activation: bool,
    pad_slot_id: int,
) -> None:
    """Convolve [channel, token], in which the requests lie end to end."""
    refuse_if(query_start_loc is None, "a convolution over a padded batch")
    _refuse_other_states(conv_states, cache_indices, weight)
    for request, (start, end) in enumerate(itertools.pairwise(query_start_loc.tolist())):
        slot = int(cache_indices[request])
        if slot == pad_slot_id or start == end:
            continue
        if has_initial_state is None or not has_initial_state[request]:
            conv_states[slot] = 0
        _convolve(conv_states[slot], x[:, start:end], weight, bias, silu_activation)


@stands_in("jit.causal_conv1d.causal_conv1d_update")
@kept_whole
def convolve_steps(
    _template: Any,
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    silu_activation: bool,
    cache_seqlens: Tensor | None,
    conv_state_indices: Tensor,
    pad_slot_id: int,
) -> None:
    """Convolve [request, channel, token]."""
    refuse_if(cache_seqlens is not None, "a convolution whose state is a ring")
    _refuse_other_states(conv_state, conv_state_indices, weight)
    for request, inputs in enumerate(x):
        slot = int(conv_state_indices[request])
        if slot != pad_slot_id:
            _convolve(conv_state[slot], inputs, weight, bias, silu_activation)


def _refuse_other_states(states: Tensor, slots: Tensor, weight: Tensor) -> None:
    refuse_if(states is None or slots is None, "a convolution with no pool of states")
    refuse_if(states.shape[2] != weight.shape[1] - 1, "a convolution with a longer state")


def _convolve(
    state: Tensor, inputs: Tensor, weight: Tensor, bias: Tensor | None, has_silu: bool
) -> None:
    mixed = linear.mix(state, inputs, weight, bias)
    if has_silu:
        mixed = functional.silu(mixed)
    inputs.copy_(mixed)
