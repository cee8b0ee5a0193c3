"""Plain PyTorch in the place of the kernels of Qwen3.5's linear attention, a gated delta rule.

Argument names are the kernels' own. Which slot holds a request's state, and which states the
prefix cache keeps, is still for SGLang to say. A negative slot marks a row of padding.
"""

import itertools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from graphgate_cpu.recorder import kept_whole

_CHUNK = 64  # the prefill kernel hands back the state before every so many tokens


def gates(A_log: Tensor, a: Tensor, b: Tensor, dt_bias: Tensor) -> tuple[Tensor, Tensor]:
    """For [1, token, head]: the log of the share of the state that stays, and the step size."""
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
    """The outputs, and the state at the start of each chunk of each request.

    From 1.0.1, it also writes each request's state before one chunk into `track_state`.
    """
    assert use_qk_l2norm_in_kernel
    assert not head_first
    heads = v.shape[2]
    queries, keys = _unit(q[0], heads) * k.shape[-1] ** -0.5, _unit(k[0], heads)
    outputs, passed = torch.zeros_like(v), []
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
            outputs[0, chunk] = _advance(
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
    """One token of each request, whose query, key and value lie side by side."""
    assert use_qk_l2norm_in_kernel
    heads, value_size, key_size = initial_state.shape[1:]
    q, k = mixed_qkv[:, : -heads * value_size].unflatten(1, (2, -1, key_size)).unbind(1)
    queries, keys = _unit(q, heads) * scale, _unit(k, heads)
    values = mixed_qkv[:, -heads * value_size :].unflatten(1, (heads, value_size))
    g, beta = gates(A_log, a, b, dt_bias)
    out.zero_()
    for row, slot in enumerate(ssm_state_indices.tolist()):
        if slot >= 0:
            one = slice(row, row + 1)
            out[row] = _advance(
                initial_state[slot], queries[one], keys[one], values[one], g[0, one], beta[0, one]
            )


def _unit(vectors: Tensor, heads: int) -> Tensor:
    """Of length 1, and repeated for the value heads that share them."""
    unit = vectors * (vectors.square().sum(-1, keepdim=True) + 1e-6).rsqrt()
    return unit.repeat_interleave(heads // vectors.shape[1], dim=1)


def _advance(
    state: Tensor, queries: Tensor, keys: Tensor, values: Tensor, g: Tensor, beta: Tensor
) -> Tensor:
    """At each token the state, [head, value, key], fades, and learns the value of its key."""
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
    """A causal convolution of [channel, token], in which a request goes on from its last inputs."""
    outputs = torch.zeros_like(x)
    for request, (start, end) in enumerate(itertools.pairwise(query_start_loc.tolist())):
        if (slot := int(cache_indices[request])) >= 0 and end > start:
            if not has_initial_state[request]:
                conv_states[slot] = 0
            inputs = x[:, start:end]
            outputs[:, start:end] = _convolve(conv_states[slot], inputs, weight, bias, activation)
    return outputs


def convolving_one_token(kernel: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A tree of draft tokens is left to the kernel itself."""

    def convolve(x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if x.ndim > 2:
            return kernel(x, *args, **kwargs)
        outputs = torch.zeros_like(x)
        _convolve_decode(outputs, x, *args, **kwargs)
        return outputs

    return convolve


@kept_whole
def _convolve_decode(
    outputs: Tensor,
    x: Tensor,
    conv_state: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str,
    conv_state_indices: Tensor,
) -> None:
    for row, slot in enumerate(conv_state_indices.tolist()):
        if slot >= 0:
            inputs = x[row, :, None]
            outputs[row] = _convolve(conv_state[slot], inputs, weight, bias, activation)[:, 0]


def _convolve(
    last: Tensor, inputs: Tensor, weight: Tensor, bias: Tensor | None, activation: str
) -> Tensor:
    assert activation in ("silu", "swish")
    joined = torch.cat([last, inputs], dim=1)
    last.copy_(joined[:, inputs.shape[1] :])
    mixed = (joined.unfold(1, weight.shape[1], 1) * weight[:, None]).sum(-1)
    return functional.silu(mixed if bias is None else mixed + bias[:, None])


def gated_norm(norm: Any, x: Tensor, z: Tensor) -> Tensor:
    assert norm.norm_before_gate
    assert norm.group_size is None
    gate = z.sigmoid() if norm.activation == "sigmoid" else functional.silu(z)
    return torch.rms_norm(x, norm.weight.shape, norm.weight, norm.eps) * gate.reshape(x.shape)


def split_projections(
    qkvz: Tensor, ba: Tensor, key_heads: int, value_heads: int, key_size: int, value_size: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Into what is convolved, the output's gate, and the two inputs of `gates`."""
    gate_size = value_heads * value_size
    qkv, z = qkvz.split([2 * key_heads * key_size + gate_size, gate_size], dim=1)
    b, a = ba.chunk(2, dim=1)
    z = z.unflatten(1, (value_heads, value_size))
    return qkv.contiguous(), z.contiguous(), b.contiguous(), a.contiguous()


def gate_attention(attn_output: Tensor, gate: Tensor, inplace: bool = False) -> Tensor:
    gated = attn_output * gate.sigmoid().reshape(attn_output.shape)
    return attn_output.copy_(gated) if inplace else gated
