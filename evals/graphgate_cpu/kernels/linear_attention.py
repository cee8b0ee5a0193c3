"""Plain PyTorch in the place of the kernels of Qwen3.5's linear attention, a gated delta rule.

Which slot holds a request's state, and which states the prefix cache keeps, is still for SGLang
to say. A negative slot marks a row of padding.
"""

import itertools
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

_CHUNK = 64  # the prefill kernel hands back the state before every so many tokens
NOT_NORMALISED = "the delta rule on queries and keys that it does not normalise"


def gates(A_log: Tensor, a: Tensor, b: Tensor, dt_bias: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log of the share of the state that stays, and the step, as [1, token, head]."""
    return -A_log.exp() * functional.softplus(a + dt_bias)[None], b.sigmoid()[None]


def prefill(
    *,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    initial_state: Tensor,
    initial_state_indices: Tensor,
    cu_seqlens: Tensor,
    head_first: bool,
    use_qk_l2norm_in_kernel: bool,
    inplace_update: bool = True,
    track_state: Tensor | None = None,
    track_chunk_idx: Tensor | None = None,
) -> tuple[Tensor, None, Tensor]:
    """Return the outputs, and the state at the start of each chunk of each request.

    From 1.0.1, it also writes each request's state before one chunk into `track_state`.
    """
    refuse_if(not use_qk_l2norm_in_kernel, NOT_NORMALISED)
    refuse_if(head_first, "the delta rule with heads before tokens")
    heads = v.shape[2]
    queries = unit(q[0], heads) * k.shape[-1] ** -0.5
    keys = unit(k[0], heads)
    outputs = torch.zeros_like(v)
    passed = []
    spans = itertools.pairwise(cu_seqlens.tolist())
    for request, (start, end) in enumerate(spans):
        slot = int(initial_state_indices[request])
        tracked = -1 if track_chunk_idx is None else int(track_chunk_idx[request])
        state = initial_state[slot].clone()
        for number, first in enumerate(range(start, end, _CHUNK)):
            passed.append(state.clone())
            if track_state is not None and number == tracked:
                track_state[request] = state
            chunk = slice(first, min(first + _CHUNK, end))
            outputs[0, chunk] = advance(
                state, queries[chunk], keys[chunk], v[0, chunk], g[0, chunk], beta[0, chunk]
            )
        if inplace_update and slot >= 0:
            initial_state[slot] = state
    return outputs, None, torch.stack(passed)[None]


@kept_whole
def decode(
    *,
    mixed_qkv: Tensor,
    a: Tensor,
    b: Tensor,
    A_log: Tensor,
    dt_bias: Tensor,
    scale: float,
    initial_state: Tensor,
    out: Tensor,
    ssm_state_indices: Tensor,
    use_qk_l2norm_in_kernel: bool,
) -> None:
    """Advance each request by one token, whose query, key and value lie side by side."""
    refuse_if(not use_qk_l2norm_in_kernel, NOT_NORMALISED)
    heads, value_size, key_size = initial_state.shape[1:]
    q, k = mixed_qkv[:, : -heads * value_size].unflatten(1, (2, -1, key_size)).unbind(1)
    queries = unit(q, heads) * scale
    keys = unit(k, heads)
    values = mixed_qkv[:, -heads * value_size :].unflatten(1, (heads, value_size))
    g, beta = gates(A_log, a, b, dt_bias)
    out.zero_()
    for row, slot in enumerate(ssm_state_indices.tolist()):
        if slot >= 0:
            state = initial_state[slot]
            token = slice(row, row + 1)
            out[row] = advance(
                state, queries[token], keys[token], values[token], g[0, token], beta[0, token]
            )


def unit(vectors: Tensor, heads: int) -> Tensor:
    """Scale vectors to length 1, and repeat them for the value heads that share them."""
    scaled = vectors * (vectors.square().sum(-1, keepdim=True) + 1e-6).rsqrt()
    return scaled.repeat_interleave(heads // vectors.shape[1], dim=1)


def advance(
    state: Tensor, queries: Tensor, keys: Tensor, values: Tensor, g: Tensor, beta: Tensor
) -> Tensor:
    """Run tokens through a state of [head, value, key], which fades and learns at each."""
    columns = queries[..., None], keys[..., None], values[..., None]
    tokens = zip(*columns, g.exp()[..., None, None], beta[..., None, None], strict=True)
    outputs = []
    for query, key, value, kept, step in tokens:
        state *= kept
        state.addcmul_(step * (value - state.bmm(key)), key.mT)
        outputs.append(state.bmm(query))
    return torch.stack(outputs)[..., 0]


def convolve_prefill(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    *,
    activation: str,
    conv_states: Tensor,
    has_initial_state: Tensor,
    cache_indices: Tensor,
    query_start_loc: Tensor,
    seq_lens_cpu: list[int],
) -> Tensor:
    """Convolve [channel, token] causally. A request goes on from its last inputs, if it has any."""
    refuse_other_activations(activation)
    refuse_if(cache_indices is None or has_initial_state is None, "a convolution with no cache")
    outputs = torch.zeros_like(x)
    for request, (start, end) in enumerate(itertools.pairwise(query_start_loc.tolist())):
        slot = int(cache_indices[request])
        if slot >= 0 and end > start:
            if not has_initial_state[request]:
                conv_states[slot] = 0
            inputs = x[:, start:end]
            outputs[:, start:end] = convolve(conv_states[slot], inputs, weight, bias)
    return outputs


def convolve_decode(
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str,
    *,
    conv_state_indices: Tensor,
) -> Tensor:
    """Convolve one more token of each request, as [request, channel]."""
    refuse_other_activations(activation)
    refuse_if(x.ndim > 2, "a convolution over a tree of draft tokens")
    outputs = torch.zeros_like(x)
    _convolve_each_request(outputs, x, conv_state, weight, bias, conv_state_indices)
    return outputs


@kept_whole
def _convolve_each_request(
    outputs: Tensor, x: Tensor, states: Tensor, weight: Tensor, bias: Tensor | None, slots: Tensor
) -> None:
    for row, slot in enumerate(slots.tolist()):
        if slot >= 0:
            outputs[row] = convolve(states[slot], x[row, :, None], weight, bias)[:, 0]


def refuse_other_activations(activation: str) -> None:
    refuse_if(activation not in ("silu", "swish"), f"a convolution with {activation}")


def convolve(last: Tensor, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Return the SiLU of what `mix` gives."""
    return functional.silu(mix(last, inputs, weight, bias))


def mix(last: Tensor, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve the inputs that follow `last`, and leave the newest of them there."""
    joined = torch.cat([last, inputs], dim=1)
    last.copy_(joined[:, inputs.shape[1] :])
    mixed = (joined.unfold(1, weight.shape[1], 1) * weight[:, None]).sum(-1)
    if bias is not None:
        mixed = mixed + bias[:, None]
    return mixed


def gated_norm(norm: Any, x: Tensor, z: Tensor) -> Tensor:
    """Normalise `x`, and gate it by `z`."""
    refuse_if(not norm.norm_before_gate, "a gate before its norm")
    refuse_if(norm.group_size is not None, "a gated norm in groups")
    gate = z.sigmoid() if norm.activation == "sigmoid" else functional.silu(z)
    return torch.rms_norm(x, norm.weight.shape, norm.weight, norm.eps) * gate.reshape(x.shape)


def split_projections(
    mixed_qkvz: Tensor,
    mixed_ba: Tensor,
    num_heads_qk: int,
    num_heads_v: int,
    head_qk: int,
    head_v: int,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Split two projections into what is convolved, the output's gate, and `gates`' two inputs."""
    gate_size = num_heads_v * head_v
    qkv, z = mixed_qkvz.split([2 * num_heads_qk * head_qk + gate_size, gate_size], dim=1)
    b, a = mixed_ba.chunk(2, dim=1)
    z = z.unflatten(1, (num_heads_v, head_v))
    return qkv.contiguous(), z.contiguous(), b.contiguous(), a.contiguous()


def gate_attention(attn_output: Tensor, gate: Tensor, inplace: bool = False) -> Tensor:
    """Multiply attention's output by the sigmoid of its gate."""
    gated = attn_output * gate.sigmoid().reshape(attn_output.shape)
    return attn_output.copy_(gated) if inplace else gated
