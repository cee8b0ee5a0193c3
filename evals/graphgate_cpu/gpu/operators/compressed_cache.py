"""DeepSeek-V4.1's latents: their rotation, their pooling in pairs, and their stores into a cache.

A table of turns has the cosine and the sine of each pair of cells side by side.
"""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import deepseek_v4, packings, refuse_if, unrounded
from graphgate_cpu.kernels.packed_rows import PackedRows
from graphgate_cpu.kernels.recorder import kept_whole

_PLAIN_FP8 = "UNIFORM_FP8"


def normed(x: Tensor, weight: Tensor, eps: float) -> Tensor:
    return torch.rms_norm(x.float(), weight.shape, weight.float(), eps)


def rotated(x: Tensor, turns: Tensor, positions: Tensor) -> Tensor:
    """Return [token, ..., cell] with its last cells rotated."""
    result = x.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
    heads = result.view(len(x), x.shape[1:-1].numel(), x.shape[-1])
    deepseek_v4.rotate(heads[..., -turns.shape[1] :], None, _as_complex(turns), positions)
    return result


def _as_complex(turns: Tensor) -> Tensor:
    return torch.view_as_complex(turns.unflatten(-1, (-1, 2)))


def _store(template: tuple[str, ...], cache: Tensor, slots: Tensor, latents: Tensor) -> None:
    """Store latents in a cache. Its page size and layout come before the template's last word."""
    page_size, layout = template[-3:-1]
    if layout == _PLAIN_FP8:
        unrounded.write(cache.view(unrounded.FP8).view(-1, latents.shape[1]), latents, slots)
        return
    refuse_if(layout not in packings.LATENTS, f"a KV cache in the layout {layout}")
    PackedRows.in_pages(cache, int(page_size), packings.LATENTS[layout]).write(slots, latents)


@stands_in("jit.dpsk_v4_fused_rope.forward")
@kept_whole
def rotate(
    _template: Any, q: Tensor, k: Tensor | None, turns: Tensor, positions: Tensor, inverse: bool
) -> None:
    deepseek_v4.rotate(q, k, _as_complex(turns), positions, inverse)


@stands_in("jit.dpsk_v4_main_q_norm_rope.forward")
@kept_whole
def rotate_queries(
    template: tuple[str, ...], q: Tensor, out: Tensor, turns: Tensor, positions: Tensor, eps: float
) -> None:
    """Rotate each head, after normalising it if the template says so."""
    if template[-2] == "true":
        q = torch.rms_norm(q, q.shape[-1:], eps=eps)
    out.copy_(rotated(q, turns, positions))


@stands_in("jit.dpsk_v4_main_k_norm_rope_flashmla.forward")
@kept_whole
def store_window(
    template: tuple[str, ...],
    kv: Tensor,
    weight: Tensor,
    turns: Tensor,
    positions: Tensor,
    slots: Tensor,
    cache: Tensor,
    eps: float,
) -> None:
    """Normalise, rotate and store each token's latent, unless its slot is below 0."""
    is_stored = slots >= 0
    latents = rotated(normed(kv[is_stored], weight, eps), turns, positions[is_stored])
    _store(template, cache, slots[is_stored], latents)


@stands_in("jit.dpsk_v4_store_flashmla.run")
@kept_whole
def store_as_given(
    template: tuple[str, ...], latents: Tensor, cache: Tensor, slots: Tensor
) -> None:
    refuse_if(bool((slots < 0).any()), "a slot below 0")
    _store(template, cache, slots, latents)


@stands_in("jit.dpsk_v4_c1_decode.decode_fusion")
@kept_whole
def store_singles(
    template: tuple[str, ...],
    kv: Tensor,
    out: Tensor,
    weight: Tensor,
    turns: Tensor,
    positions: Tensor,
    slots: Tensor,
    cache: Tensor,
    eps: float,
) -> None:
    """Normalise each token's latent into `out`, and store it rotated. Slot 0 marks padding."""
    out.copy_(normed(kv, weight, eps))
    is_real = slots > 0
    _store(template, cache, slots[is_real], rotated(out[is_real], turns, positions[is_real]))


def _pooled(earlier: Tensor, later: Tensor) -> Tensor:
    """Mix two tokens' latents, cell by cell. A token's row has its latent, and then its scores."""
    latents, scores = torch.stack([earlier, later]).chunk(2, -1)
    return (latents * scores.softmax(0)).sum(0)


def _store_pairs(
    template: tuple[str, ...], follows: Tensor, tokens: tuple[Tensor, ...], *parts: Any
) -> None:
    """Pool each token at an odd position with the one before it, and store the pair's latent.

    That one is in the row before where `follows` says so, and otherwise in its request's ring.
    """
    rows, positions, requests, slots = tokens
    rings, out, weight, eps, turns, cache = parts
    ends = ((slots != 0) & (positions % 2 == 1)).nonzero()[:, 0]
    starts = positions[ends] - 1
    waiting = rings[requests[ends], starts % rings.shape[1]]
    earlier = torch.where(follows[ends, None], rows[ends - 1], waiting)
    latents = normed(_pooled(earlier, rows[ends]), weight, eps)
    out[ends] = latents.to(out.dtype)
    _store(template, cache, slots[ends] // 2, rotated(latents, turns, starts))


def _rings(state: Tensor, ring_size: int) -> Tensor:
    """View the waiting tokens as [request, place in its ring, cell]."""
    return state[: len(state) // ring_size * ring_size].unflatten(0, (-1, ring_size))


@stands_in("jit.dpsk_v4_c2.decode_fusion")
@kept_whole
def store_decoded_pairs(
    template: tuple[str, ...],
    rows: Tensor,
    state: Tensor,
    out: Tensor,
    weight: Tensor,
    positions: Tensor,
    requests: Tensor,
    slots: Tensor,
    eps: float,
    turns: Tensor,
    cache: Tensor,
    ring_size: int,
    draft_len: int,
) -> None:
    """Store the pairs that `draft_len` tokens of each request complete, and let the others wait."""
    rings = _rings(state, ring_size)
    follows = torch.arange(len(rows)) % draft_len != 0
    tokens = (rows, positions, requests, slots)
    _store_pairs(template, follows, tokens, rings, out, weight, eps, turns, cache)
    waits = (slots != 0) & (positions % 2 == 0)
    rings[requests[waits], positions[waits] % ring_size] = rows[waits]


@stands_in("jit.dpsk_v4_c2.prefill_fusion")
@kept_whole
def store_prefilled_pairs(
    template: tuple[str, ...],
    rows: Tensor,
    state: Tensor,
    out: Tensor,
    weight: Tensor,
    positions: Tensor,
    requests: Tensor,
    slots: Tensor,
    eps: float,
    turns: Tensor,
    cache: Tensor,
    ring_size: int,
    starts: Tensor,
    lengths: Tensor,
) -> None:
    """Store the pairs that these tokens complete, and leave each request's last in its ring."""
    rings = _rings(state, ring_size)
    count = len(rows)
    positions = positions[:count]
    requests = requests[:count]
    slots = slots[:count]
    follows = torch.zeros(count, dtype=torch.bool)
    follows[1:] = (requests.diff() == 0) & (positions.diff() == 1) & (slots[:-1] != 0)
    tokens = (rows, positions, requests, slots)
    _store_pairs(template, follows, tokens, rings, out, weight, eps, turns, cache)
    for start, length in zip(starts.tolist(), lengths.tolist(), strict=True):
        last = torch.arange(start + max(0, length - ring_size), start + length)
        last = last[slots[last] != 0]
        rings[requests[last], positions[last] % ring_size] = rows[last]
