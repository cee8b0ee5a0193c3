"""Rotary embeddings, against a product of complex numbers."""

import pytest
import torch

from cpu.gpu.tensors import close, ints, randn

POSITIONS = [7, 0, 3]
ANGLES = torch.outer(torch.arange(8.0), 0.8 ** torch.arange(32.0))


def table():
    return torch.cat([ANGLES.cos(), ANGLES.sin()], dim=1).cuda()


def rotated(heads, *, is_neox):
    """Return [token, head, cell] with its first 64 cells rotated."""
    heads = heads.cpu().float().clone()
    real = slice(32) if is_neox else slice(0, 64, 2)
    imaginary = slice(32, 64) if is_neox else slice(1, 64, 2)
    turned = (heads[..., real] + 1j * heads[..., imaginary]) * (1j * ANGLES[POSITIONS, None]).exp()
    heads[..., real] = turned.real
    heads[..., imaginary] = turned.imag
    return heads


def case_in_place():
    from sglang.kernels.ops.attention.rope import apply_rope_inplace

    for is_neox in (True, False):
        queries = randn(3, 4, 64)
        keys = randn(3, 2, 64)
        wanted = rotated(torch.cat([queries, keys], dim=1), is_neox=is_neox)
        apply_rope_inplace(queries, keys, table(), ints(POSITIONS), is_neox=is_neox)
        close(torch.cat([queries, keys], dim=1), wanted)


def case_with_a_store():
    from sglang.kernels.ops.attention.rope import apply_rope_inplace_with_kvcache

    queries, keys, values = randn(3, 3, 2, 64)
    key_cache, value_cache = randn(2, 8, 128)
    wanted_queries = rotated(queries, is_neox=True)
    wanted_keys = rotated(keys, is_neox=True)
    slots = ints([5, 0, 2])
    apply_rope_inplace_with_kvcache(
        queries, keys, values, key_cache, value_cache, table(), ints(POSITIONS), slots, is_neox=True
    )
    close(queries, wanted_queries)
    close(key_cache[slots], wanted_keys.flatten(1))
    close(value_cache[slots], values.flatten(1))


def case_a_part_of_each_head():
    from sglang.kernels.ops.attention.rope import rotary_embedding

    queries = randn(3, 4 * 96)
    keys = randn(3, 2 * 96)
    wanted = rotated(torch.cat([queries, keys], dim=1).view(3, 6, 96), is_neox=True)
    positions = ints(POSITIONS, torch.int64)
    rotary_embedding(positions, queries, keys, 96, table().to(queries.dtype), True)
    close(torch.cat([queries, keys], dim=1), wanted.flatten(1))


def case_refusing_another_size_than_it_was_compiled_for():
    from sglang.kernels.ops.attention.rope import apply_rope_inplace

    for cells, compiled_for in ((64, 32), (128, 64)):
        queries, keys = randn(2, 3, 2, cells)
        with pytest.raises((ValueError, RuntimeError), match=r"compiled for|rope_dim"):
            apply_rope_inplace(
                queries, keys, table(), ints(POSITIONS), is_neox=True, rope_dim=compiled_for
            )
