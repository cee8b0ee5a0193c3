"""Writes to the KV cache."""

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, unrounded
from graphgate_cpu.kernels.recorder import kept_whole

NO_SLOT = -1  # as the slot to skip, for an operator that skips none


def _store(rows: Tensor, cache: Tensor, slots: Tensor, skipped_slot: int) -> None:
    """Copy rows to their slots, and with them the values that FP8 rows were rounded from."""
    is_stored = slots != skipped_slot
    slots = slots[is_stored]
    if (slots < 0).any():  # torch would count from the end
        raise IndexError(f"The KV cache has no slot {int(slots.min())}")
    shape = (len(slots), *cache.shape[1:])
    cache[slots] = rows[is_stored].reshape(shape)
    kept = unrounded.beside(rows)
    kept_in_cache = unrounded.beside(cache, make=kept is not None)
    if kept is not None and kept_in_cache is not None:
        kept_in_cache[slots] = kept[is_stored].reshape(shape)


@stands_in("jit.kvcache.store_cache")
@kept_whole
def store_cache(
    _template: tuple[str, ...],
    k: Tensor,
    v: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    indices: Tensor,
    size_limit: int,
    reserved_skip_index: int,
) -> None:
    _store(k, k_cache[:size_limit], indices, reserved_skip_index)
    _store(v, v_cache[:size_limit], indices, reserved_skip_index)


@stands_in("jit.set_mla_kv_buffer.set_mla_kv_buffer")
@kept_whole
def set_mla_kv_buffer(
    _template: tuple[str, ...],
    kv_buffer: Tensor,
    loc: Tensor,
    k_nope: Tensor,
    k_rope: Tensor,
    num_warps: int,
    reserved_skip_index: int,
    page_size: int = 1,
    row_stride: int = 0,
) -> None:
    refuse_if(page_size != 1, "a latent cache whose pages are not packed")
    latent_cells = k_nope.shape[1]
    rotated = kv_buffer[:, latent_cells : latent_cells + k_rope.shape[1]]
    _store(k_nope, kv_buffer[:, :latent_cells], loc, reserved_skip_index)
    _store(k_rope, rotated, loc, reserved_skip_index)


@stands_in("jit.concat_mla_absorb_q.concat_mla_absorb_q")
def concat_mla_absorb_q(_template: tuple[str, ...], a: Tensor, b: Tensor, out: Tensor) -> None:
    out.copy_(torch.cat([a, b], dim=-1))
