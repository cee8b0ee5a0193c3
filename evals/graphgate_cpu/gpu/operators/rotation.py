"""Rotary embeddings."""

from torch import Tensor

from graphgate_cpu.gpu.operators import cache
from graphgate_cpu.gpu.table import stands_in


def rotate(heads: Tensor, cos_sin_cache: Tensor, positions: Tensor, *, is_neox: bool) -> None:
    """Rotate [token, head, cell] in place. A row of the cache has cosines, and then sines."""
    cos, sin = cos_sin_cache[positions, None].chunk(2, dim=-1)
    cells = heads[..., : cos_sin_cache.shape[-1]]
    if is_neox:
        first, second = cells.chunk(2, dim=-1)
    else:
        first = cells[..., 0::2]
        second = cells[..., 1::2]
    new_first = first * cos - second * sin
    second.copy_(second * cos + first * sin)
    first.copy_(new_first)


@stands_in("jit.fused_rope.run_rope")
def run_rope(
    template: tuple[str, ...], q: Tensor, k: Tensor, cos_sin_cache: Tensor, positions: Tensor
) -> None:
    """Rotate whole heads, which must have the size that the kernel was compiled for."""
    is_neox = template[0] == "true"
    cells = int(template[1])
    for operand in (q, k, cos_sin_cache):
        if operand.shape[-1] != cells:
            raise ValueError(
                f"The fused rotation was compiled for {cells} cells, and got {operand.shape[-1]}"
            )
    rotate(q, cos_sin_cache, positions, is_neox=is_neox)
    rotate(k, cos_sin_cache, positions, is_neox=is_neox)


@stands_in("jit.fused_rope.run_rope_store")
def run_rope_store(
    template: tuple[str, ...],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    k_cache: Tensor,
    v_cache: Tensor,
    cos_sin_cache: Tensor,
    positions: Tensor,
    out_loc: Tensor,
) -> None:
    run_rope(template, q, k, cos_sin_cache, positions)
    cache.store_cache(template, k, v, k_cache, v_cache, out_loc, len(k_cache), cache.NO_SLOT)


@stands_in("jit.rotary_embedding.rotary_embedding")
def rotary_embedding(
    _template: tuple[str, ...],
    positions: Tensor,
    query: Tensor,
    key: Tensor | None,
    head_size: int,
    cos_sin_cache: Tensor,
    is_neox: bool,
) -> None:
    for rows in (query, key):
        if rows is not None:
            heads = rows.view(positions.numel(), -1, head_size)
            rotate(heads, cos_sin_cache, positions.view(-1), is_neox=is_neox)
