"""FlashInfer's MXFP8, whose quantiser and product only a Blackwell has."""

import torch

from cpu.gpu.cases.fp8 import (
    holds,
    largest_of_groups,
    next_power_of_two,
    spread,
    uneven_rows,
    whole_numbers,
)
from cpu.gpu.tensors import HALF, IS_REAL, close


def places(rows, columns):
    """Return where each scale lies in NVIDIA's documented layout, in tiles of 128 by 4."""
    row = torch.arange(rows)[:, None]
    column = torch.arange(columns)
    tile = row // 128 * -(-columns // 4) + column // 4
    return (tile * 512 + row % 32 * 16 + row % 128 // 32 * 4 + column % 4).to("cuda")


def exponents(rows, columns):
    return torch.randint(119, 124, (rows, columns), dtype=torch.uint8).to("cuda")


def lacks_mxfp8():
    return IS_REAL and torch.cuda.get_device_capability() < (10, 0)


def case_swizzled_scales():
    from flashinfer import block_scale_interleave

    plain = exponents(200, 6)
    assert torch.equal(block_scale_interleave(plain)[places(200, 6)], plain)


def case_quantiser():
    from flashinfer import mxfp8_quantize

    if lacks_mxfp8():
        return
    rows = uneven_rows(40, 256)
    in_fp8, swizzled = mxfp8_quantize(rows)
    got = 2.0 ** (swizzled[places(40, 8)].float() - 127)
    holds(rows, in_fp8, got, next_power_of_two(largest_of_groups(rows, 32) / 448))


def case_product():
    from flashinfer import block_scale_interleave, mm_mxfp8

    if lacks_mxfp8():
        return
    a = whole_numbers(40, 256)
    b = whole_numbers(256, 256)
    of_a = exponents(40, 8)
    of_b = exponents(256, 8)
    swizzled = [block_scale_interleave(plain) for plain in (of_a, of_b)]
    left = a.float().cpu() * spread(2.0 ** (of_a.float() - 127), 1, 32)
    right = b.float().cpu() * spread(2.0 ** (of_b.float() - 127), 1, 32)
    close(mm_mxfp8(a, b.T, *swizzled, out_dtype=HALF), left @ right.T)


def case_an_unwritten_row_leaves_the_others_unrounded():
    """As with expert parallelism, where nothing writes the rows of another rank's experts."""
    from flashinfer import mxfp8_quantize

    if IS_REAL:  # a GPU rounds
        return
    rows = uneven_rows(4, 256)
    rows[3] = torch.nan
    in_fp8, swizzled = mxfp8_quantize(rows)
    scales = spread(2.0 ** (swizzled[places(3, 8)].float() - 127), 1, 32)
    close(in_fp8[:3].to(torch.float32).cpu() * scales, rows[:3])
