"""Wraps the launchers of SGLang's kernels that pack, copy or unpack rows. See packed_rows.py."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.kernels import deepseek_v4, packings, refuse_if
from graphgate_cpu.kernels.packed_rows import PackedRows
from graphgate_cpu.kernels.packings import FP4_INDEX, FP8_INDEX, Packing
from graphgate_cpu.kernels.recorder import kept_whole

_Launcher = Callable[..., Any]
_NOISE = 1e-5  # between two ways to rotate a vector


def of_unpacked_latents(unpack: _Launcher) -> _Launcher:
    def launch(
        quant_k_cache: Tensor,
        page_table_1_flattened: Tensor,
        page_size: int,
        out: Tensor,
        layout: Any,
    ) -> Tensor:
        refuse_if(layout.name not in packings.LATENTS, f"a KV cache in the layout {layout.name}")
        unpack(quant_k_cache, page_table_1_flattened, page_size, out, layout)
        packing = packings.LATENTS[layout.name]
        _restore(out[:, 0], quant_k_cache, page_table_1_flattened, page_size, packing)
        return out

    return launch


@kept_whole
def _restore(out: Tensor, cache: Tensor, slots: Tensor, page_size: int, packing: Packing) -> None:
    rows = PackedRows.in_pages(cache, page_size, packing)
    out.copy_(torch.where(out == rows.rounded(slots), rows.read(slots), out))


def of_gathered_fp4_keys(gather: _Launcher) -> _Launcher:
    def launch(cache: Tensor, slots: Tensor, *, page_size: int) -> Any:
        gathered = gather(cache, slots, page_size=page_size)
        _note_copy(gathered, cache, slots, page_size, FP4_INDEX)
        return gathered

    return launch


def of_gathered_fp8_keys(gather: _Launcher) -> _Launcher:
    def launch(
        buf: Tensor,
        page_indices: Tensor,
        seq_lens: Tensor,
        seq_len_sum: int,
        max_seq_len: int,
        page_size: int,
        index_head_dim: int,
    ) -> Any:
        sizes = (seq_len_sum, max_seq_len, page_size, index_head_dim)
        gathered = gather(buf, page_indices, seq_lens, *sizes)
        slots = (page_indices[..., None] * page_size + torch.arange(page_size)).flatten(1)
        is_filled = torch.arange(slots.shape[1]) < seq_lens[:, None]
        _note_copy(gathered, buf, slots[is_filled], page_size, FP8_INDEX)
        return gathered

    return launch


@kept_whole
def _note_copy(
    copy: tuple[Tensor, Tensor], cache: Tensor, slots: Tensor, page_size: int, packing: Packing
) -> None:
    source = PackedRows.in_pages(cache, page_size, packing)
    PackedRows.apart(*copy, packing).note_copy(source, slots)


def of_packed_queries(pack: _Launcher) -> _Launcher:
    def launch(x: Tensor, rne: bool = False) -> Any:
        packed = pack(x, rne)
        _note(packed, x.reshape(-1, FP4_INDEX.width))
        return packed

    return launch


@kept_whole
def _note(packed: tuple[Tensor, Tensor], values: Tensor) -> None:
    rows = PackedRows.apart(*packed, FP4_INDEX)
    rows.note(rows.slots, values)


def of_stored_fp4_keys(store: _Launcher) -> _Launcher:
    def launch(input: Tensor, cache: Tensor, loc: Tensor, *, page_size: int, **more: Any) -> None:
        store(input, cache, loc, page_size=page_size, **more)
        _note_in_pages(cache, page_size, loc, input.reshape(-1, FP4_INDEX.width))

    return launch


@kept_whole
def _note_in_pages(cache: Tensor, page_size: int, slots: Tensor, keys: Tensor) -> None:
    PackedRows.in_pages(cache, page_size, FP4_INDEX).note(slots, keys)


def of_rotated_vectors(rotate_and_round: _Launcher) -> _Launcher:
    def launch(
        x: Tensor,
        freqs: Tensor,
        rope_dim: int,
        *,
        compressed_kv: bool = False,
        positions: Tensor | None = None,
    ) -> Tensor:
        options = {"compressed_kv": compressed_kv, "positions": positions}
        rounded: Tensor = rotate_and_round(x, freqs, rope_dim, **options)
        _unround(rounded, x, freqs, rope_dim, positions, compressed_kv)
        return rounded

    return launch


@kept_whole
def _unround(
    rounded: Tensor, x: Tensor, turns: Tensor, width: int, positions: Tensor | None, is_latent: bool
) -> None:
    """Put each exact value in the place of one that is no further from it than FP4 must be."""
    if positions is None:
        positions = torch.arange(len(x))
    exact = x.clone(memory_format=torch.contiguous_format)
    heads = exact.view(len(x), x.shape[1:-1].numel(), x.shape[-1])
    deepseek_v4.rotate(heads[..., -width:], None, turns, positions)
    if is_latent:
        nearest = packings.nearest_fp4_latent(exact)
    else:
        nearest = FP4_INDEX.unpack(*FP4_INDEX.pack(exact))
    is_right = (rounded - exact).abs() <= (nearest - exact).abs() + _NOISE
    rounded.copy_(torch.where(is_right, exact, rounded))
