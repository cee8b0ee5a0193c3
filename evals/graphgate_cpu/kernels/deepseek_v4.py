"""Stands in for DeepSeek-V4.1's kernels: rotation, hyper-connections and the KV cache.

A KV cache is [page, row * cell] as on a GPU, but each cell is a float32 and not a byte, so nothing
is quantised.
"""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np
import torch
from torch import Tensor

from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


def rotate(
    q: Tensor, k: Tensor | None, freqs_cis: Tensor, positions: Tensor, inverse: bool = False
) -> None:
    """Apply the rotary embedding to [token, head, pairs], in place."""
    refuse_if(k is not None, "rotating keys along with queries")
    turns = freqs_cis[positions, None]
    if inverse:
        turns = turns.conj_physical()
    pairs = torch.view_as_complex(q.float().unflatten(-1, (-1, 2)).contiguous())
    q.copy_(torch.view_as_real(pairs * turns).flatten(-2))


def split_mixes(
    mixes: Tensor, hc_scale: Tensor, hc_base: Tensor, hc_mult: int, sinkhorn_iters: int, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Return a hyper-connection's read weights, write weights, and doubly stochastic matrix."""
    sizes = [hc_mult, hc_mult, hc_mult**2]
    parts = zip(mixes.split(sizes, -1), hc_scale, hc_base.split(sizes), strict=True)
    read, write, mix = (part * gain + offset for part, gain, offset in parts)
    mix = mix.softmax(-1).unflatten(-1, (hc_mult, hc_mult))
    for _ in range(sinkhorn_iters):
        mix = mix / mix.sum(-1, keepdim=True)
        mix = mix / mix.sum(-2, keepdim=True)
    return read.sigmoid() + eps, 2 * write.sigmoid(), mix


def combine_streams(x_flat: Tensor, pre: Tensor, hc: int, out_dtype: torch.dtype) -> Tensor:
    """Add up each token's `hc` streams, by their read weights."""
    return (x_flat.unflatten(1, (hc, -1)) * pre[..., None]).sum(1).to(out_dtype)


def float_buffer(pool: Any, *, num_pages: int) -> Tensor:
    """Make a pool's pages, with a float32 for each of its bytes."""
    pool.dtype = torch.float32
    pool.store_dtype = torch.float32
    pool.kv_cache_total_dim = pool.get_bytes_per_token()
    pool.bytes_per_page_padded = pool.page_size * pool.kv_cache_total_dim
    return _float_pages(num_pages, pool.bytes_per_page_padded)


def with_float_window(construct: Callable[..., None]) -> Callable[..., None]:
    """Make a request window's constructor give it float32 pages, as `float_buffer` does a pool."""

    def construct_and_widen(window: Any, *args: Any, **kwargs: Any) -> None:
        construct(window, *args, **kwargs)
        window.state = _widened(window.state)
        window.workspace = _widened(window.workspace)

    return construct_and_widen


def _widened(view: Any) -> Any:
    """Return a view of a window's pages, with float32 pages in their place."""
    if view is None or view.dtype == torch.float32:  # up to 0.5.23 it is such a pool
        return view
    cells = view.page_size * view.kv_cache_total_dim
    buffers = tuple(_float_pages(len(pages), cells) for pages in view.kv_buffer)
    return msgspec.structs.replace(view, dtype=torch.float32, kv_buffer=buffers)


def _float_pages(count: int, cells: int) -> Tensor:
    # NumPy's zeros take no memory until they are written, and most of these never are.
    return torch.from_numpy(np.zeros((count, cells), np.float32))


def _rows(cache: Tensor, page_size: int) -> Tensor:
    return cache.view(len(cache) * page_size, -1)


def store_keys(
    *,
    kv: Tensor,
    kv_weight: Tensor,
    eps: float,
    freqs_cis: Tensor,
    positions: Tensor,
    out_loc: Tensor,
    kvcache: Tensor,
    page_size: int,
    layout: Any,
    q: Tensor | None,
) -> None:
    """Normalise each token's one vector, which is both key and value, rotate it, and store it."""
    refuse_if(q is not None, "rotating queries while keys are stored")
    latent = torch.rms_norm(kv, kv_weight.shape, kv_weight, eps)
    rotate(latent[:, None, -2 * freqs_cis.shape[-1] :], None, freqs_cis, positions)
    _store(latent, kvcache, out_loc, page_size)


def store_rows(
    input: Tensor,
    cache: Tensor,
    indices: Tensor,
    *,
    page_size: int,
    type: str,
    layout: Any = None,
    freqs_cis: Tensor | None = None,
) -> None:
    """Store vectors that are normalised and rotated already."""
    refuse_if(type != "flashmla", "storing FP8 index keys")
    refuse_if(freqs_cis is not None, "rotating rows as they are stored")
    _store(input, cache, indices, page_size)


def _store(vectors: Tensor, cache: Tensor, slots: Tensor, page_size: int) -> None:
    """Write each vector to its slot. The kernels skip a slot below 0, as of a rejected draft."""
    _store_unless_skipped(_rows(cache, page_size)[:, : vectors.shape[-1]], slots, vectors)


@kept_whole
def _store_unless_skipped(rows: Tensor, slots: Tensor, vectors: Tensor) -> None:
    is_stored = slots >= 0
    rows[slots[is_stored]] = vectors[is_stored].to(rows.dtype)


def copy_rows(
    src: Tensor, dst: Tensor, src_loc: Tensor, dst_loc: Tensor, *, page_size: int, layout: Any
) -> None:
    """Copy rows from one cache to another."""
    _rows(dst, page_size)[dst_loc] = _rows(src, page_size)[src_loc]


def commit_rows(
    src: Tensor,
    dst: Tensor,
    tags: Tensor,
    window: Any,
    *,
    page_size: int,
    capacity: int,
    layout: Any,
) -> None:
    """Copy the rows that a window keeps into their request's ring, and note their positions."""
    kept = window.commit_mask
    ring = torch.where(kept, window.req * capacity + window.pos % capacity, -1)
    _store(_rows(src, page_size)[window.write_loc * kept], dst, ring, page_size)
    _store_unless_skipped(tags, ring, window.pos)
