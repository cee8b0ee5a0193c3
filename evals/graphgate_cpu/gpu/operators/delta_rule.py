"""FlashInfer's gated delta rule for prompts, which Qwen3.5 gets by default on an H100."""

import itertools

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import linear_attention as linear
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole

_CHUNK = 64


@stands_in("flashinfer.chunk_gated_delta_rule")
def prefill(
    *,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    g: Tensor,
    beta: Tensor,
    initial_state: Tensor,
    cu_seqlens: Tensor,
    output_final_state: bool = False,
    scale: float | None = None,
    use_qk_l2norm_in_kernel: bool = False,
    output: Tensor | None = None,
    output_state: Tensor | None = None,
    state_checkpoints: Tensor | None = None,
    checkpoint_cu_starts: Tensor | None = None,
    checkpoint_every_n_tokens: int = 0,
    use_cp: str | bool = "auto",  # it only spreads the work over a GPU
) -> tuple[Tensor, Tensor]:
    """Return the outputs and each request's last state. `g` is the share of a state that stays."""
    refuse_if(not output_final_state, "the delta rule without its last state")
    refuse_if(use_qk_l2norm_in_kernel, "FlashInfer's own norm of queries and keys")
    refuse_if(checkpoint_every_n_tokens % _CHUNK, "a checkpoint inside a chunk")
    if output is None:
        output = torch.empty_like(v)
    if output_state is None:
        output_state = torch.empty_like(initial_state)
    group = v.shape[1] // q.shape[1]
    queries = q.repeat_interleave(group, dim=1) * (scale or q.shape[-1] ** -0.5)
    tokens = [queries, k.repeat_interleave(group, dim=1), v, g.log(), beta]
    output_state.copy_(initial_state)
    checkpoints = (state_checkpoints, checkpoint_cu_starts, checkpoint_every_n_tokens)
    _advance_each_request(output, output_state, tokens, cu_seqlens, *checkpoints)
    return output, output_state


@kept_whole
def _advance_each_request(
    outputs: Tensor,
    states: Tensor,
    tokens: list[Tensor],
    starts: Tensor,
    checkpoints: Tensor,
    first_checkpoints: Tensor,
    interval: int,
) -> None:
    for request, (start, end) in enumerate(itertools.pairwise(starts.tolist())):
        for first in range(start, end, _CHUNK):
            chunk = slice(first, min(first + _CHUNK, end))
            outputs[chunk] = linear.advance(states[request], *(part[chunk] for part in tokens))
            done = chunk.stop - start
            if interval and done % interval == 0:
                checkpoints[first_checkpoints[request] + done // interval - 1] = states[request]
