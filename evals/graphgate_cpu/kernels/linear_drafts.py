"""Plain PyTorch in the place of the two kernels with which linear attention verifies drafts.

Each draft token goes on from its parent's state, and its own state is set aside. Which of those
states a request keeps is still for SGLang to say. A negative slot marks a row of padding.
"""

import itertools

import torch
from torch import Tensor

from graphgate_cpu.kernels import linear_attention as linear
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


def convolve(
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str,
    *,
    conv_state_indices: Tensor,
    intermediate_conv_window: Tensor,
    intermediate_state_indices: Tensor,
    retrieve_next_token: Tensor | None,
    retrieve_next_sibling: Tensor | None,
    retrieve_parent_token: Tensor | None,
) -> Tensor:
    """Convolve [request, channel, draft token]. For a tree, also write each token's parent."""
    linear.refuse_other_activations(activation)
    if retrieve_next_token is not None:
        _find_parents(retrieve_parent_token, retrieve_next_token, retrieve_next_sibling, len(x))
    outputs = torch.zeros_like(x)
    _convolve_each_request(
        outputs,
        x,
        conv_state,
        weight,
        bias,
        conv_state_indices,
        intermediate_conv_window,
        intermediate_state_indices,
        retrieve_parent_token,
    )
    return outputs


@kept_whole
def _find_parents(parents: Tensor, children: Tensor, siblings: Tensor, requests: int) -> None:
    """Fill in the parents of trees that are given by each token's first child and next sibling."""
    for request in range(requests):
        parents[request] = 0
        for token in range(parents.shape[1]):
            child = int(children[request, token])
            sibling = int(siblings[request, token])
            if child >= 0:
                parents[request, child] = token
            if sibling >= 0:
                parents[request, sibling] = parents[request, token]


def _parent(parents: Tensor | None, request: int, token: int) -> int:
    """Return the token that this one follows. With no tree, the drafts are a chain."""
    if parents is None:
        return token - 1
    return int(parents[request, token])


@kept_whole
def _convolve_each_request(
    outputs: Tensor,
    x: Tensor,
    states: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    slots: Tensor,
    set_aside: Tensor,
    rows: Tensor,
    parents: Tensor | None,
) -> None:
    for request, slot in enumerate(slots.tolist()):
        if slot < 0:
            continue
        windows = set_aside[int(rows[request])]
        for token in range(x.shape[2]):
            window = states[slot].clone()
            if token:
                window = windows[_parent(parents, request, token)].clone()
            inputs = x[request, :, token, None]
            outputs[request, :, token] = linear.convolve(window, inputs, weight, bias)[:, 0]
            windows[token] = window
        # The kernel leaves the state as if all were accepted, and SGLang has to mend that.
        linear.convolve(states[slot], x[request], weight, bias)


def verify(
    *,
    A_log: Tensor,
    a: Tensor,
    dt_bias: Tensor,
    softplus_beta: float,
    softplus_threshold: float,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    b: Tensor,
    initial_state_source: Tensor,
    initial_state_indices: Tensor,
    use_qk_l2norm_in_kernel: bool,
    cu_seqlens: Tensor,
    is_kda: bool,
    disable_state_update: bool,
    intermediate_states_buffer: Tensor | None,
    intermediate_state_indices: Tensor,
    cache_steps: int,
    retrieve_parent_token: Tensor | None,
    round_beta_to_input_dtype: bool = False,  # which is float32
) -> Tensor:
    """Run each request's draft tokens through the delta rule, and leave its own state alone."""
    refuse_if(not use_qk_l2norm_in_kernel, linear.NOT_NORMALISED)
    refuse_if(is_kda or (softplus_beta, softplus_threshold) != (1, 20), "another gate")
    refuse_if(not disable_state_update or intermediate_states_buffer is None, "drafts in place")
    heads = v.shape[2]
    g, beta = linear.gates(A_log, a, b, dt_bias)
    queries = linear.unit(q[0], heads) * k.shape[-1] ** -0.5
    tokens = [queries, linear.unit(k[0], heads), v[0], g[0], beta[0]]
    outputs = torch.zeros_like(v)
    _verify_each_request(
        outputs,
        tokens,
        cu_seqlens,
        initial_state_source,
        initial_state_indices,
        intermediate_states_buffer,
        intermediate_state_indices,
        retrieve_parent_token,
    )
    return outputs


@kept_whole
def _verify_each_request(
    outputs: Tensor,
    tokens: list[Tensor],
    starts: Tensor,
    states: Tensor,
    slots: Tensor,
    set_aside: Tensor,
    rows: Tensor,
    parents: Tensor | None,
) -> None:
    for request, (start, end) in enumerate(itertools.pairwise(starts.tolist())):
        slot = int(slots[request])
        if slot < 0:
            continue
        after = set_aside[int(rows[request])]
        for token, place in enumerate(range(start, end)):
            state = states[slot].clone()
            if token:
                state = after[_parent(parents, request, token)].clone()
            inputs = [part[place, None] for part in tokens]
            outputs[0, place] = linear.advance(state, *inputs)[0]
            after[token] = state
