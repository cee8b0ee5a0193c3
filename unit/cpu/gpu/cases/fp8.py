"""FP8's quantisers and products, against the formulas of their formats."""

import torch

from cpu.gpu.cases import norms
from cpu.gpu.tensors import HALF, IS_REAL, close, randn

FP8 = torch.float8_e4m3fn


def whole_numbers(*shape):
    """Return FP8 values that nothing rounds."""
    return torch.randint(-8, 9, shape).float().to("cuda").to(FP8)


def scales(*shape):
    return (2.0 ** torch.randint(-8, -4, shape)).to("cuda")


def spread(per_tile, rows, columns):
    return torch.kron(per_tile.contiguous().cpu(), torch.ones(rows, columns))


def uneven_rows(count, width):
    return (randn(count, width) * spread(scales(count, width // 32), 1, 32).to("cuda")).to(HALF)


def largest_of_groups(rows, size):
    return rows.float().abs().view(len(rows), -1, size).amax(-1)


def next_power_of_two(values):
    return torch.ldexp(torch.ones_like(values), torch.frexp(values * (1 - 2**-23)).exponent)


def holds(rows, in_fp8, got_scales, wanted_scales):
    """Check the scales, and that each byte is within FP8's half a step of its value."""
    close(got_scales / wanted_scales, torch.ones_like(wanted_scales), 1e-4)
    wanted = rows.float().cpu() / spread(wanted_scales, 1, rows.shape[1] // got_scales.shape[1])
    close(in_fp8.view(torch.uint8).cpu().view(FP8).float(), wanted, 0.07)


def bytes_of_words(words, count):
    exponents = words.cpu().flatten().clone().view(torch.uint8).view(len(words), -1)[:, :count]
    return (2.0 ** (exponents.float() - 127)).to("cuda")


def in_groups(rows, size, **options):
    from sglang.kernels.ops.quantization.fp8_kernel import sglang_per_token_group_quant_fp8

    return sglang_per_token_group_quant_fp8(rows, size, **options)


def case_groups():
    rows = uneven_rows(5, 256)
    for options in ({}, {"column_major_scales": True, "scale_tma_aligned": True}):
        holds(rows, *in_groups(rows, 128, **options), largest_of_groups(rows, 128) / 448)


def case_groups_with_powers_of_two():
    rows = uneven_rows(5, 256)
    wanted = next_power_of_two(largest_of_groups(rows, 128) / 448)
    holds(rows, *in_groups(rows, 128, scale_ue8m0=True), wanted)


def case_gated_groups_with_packed_scales():
    rows = randn(5, 1280)
    gated = torch.nn.functional.silu(rows[:, :640].float()) * rows[:, 640:].float()
    layout = {"column_major_scales": True, "scale_tma_aligned": True, "scale_ue8m0": True}
    in_fp8, words = in_groups(rows, 128, fuse_silu_and_mul=True, **layout)
    wanted = next_power_of_two(largest_of_groups(gated, 128) / 448)
    holds(gated, in_fp8, bytes_of_words(words, 5), wanted)


def case_groups_of_each_experts_rows():
    rows = uneven_rows(8, 256).view(2, 4, 256)
    counts = torch.tensor([1, 3], dtype=torch.int32, device="cuda")
    in_fp8, got = in_groups(rows, 128, masked_m=counts)
    holds(rows[1, :3], in_fp8[1, :3], got[1, :3], largest_of_groups(rows[1, :3], 128) / 448)


def case_groups_scattered_to_experts():
    from sglang.kernels.ops.moe.minimax_quant_ue8m0 import per_token_quant_fp8_ue8m0_scatter

    rows = uneven_rows(2, 256)
    places = torch.tensor([[5, -1], [0, 4]], dtype=torch.int32, device="cuda")
    in_fp8 = whole_numbers(2, 4, 256)
    words = torch.zeros(2, 2, 4, dtype=torch.int32, device="cuda")
    per_token_quant_fp8_ue8m0_scatter(rows, in_fp8, words, places, places // 4, 2, 4, 32)
    of_the_second = rows.flip(0)
    wanted = next_power_of_two(largest_of_groups(of_the_second, 32) / 448)
    holds(of_the_second, in_fp8[1, :2], bytes_of_words(words[1].T[:2], 8), wanted)


def case_one_scale_a_token():
    from sglang.kernels.ops.quantization.fp8_kernel import sglang_per_token_quant_fp8

    rows = uneven_rows(5, 256)
    holds(rows, *sglang_per_token_quant_fp8(rows), largest_of_groups(rows, 256) / 448)


def case_one_scale_for_all():
    from sglang.kernels.ops.quantization.fp8_kernel import scaled_fp8_quant

    rows = randn(1, 256)
    in_fp8, got = scaled_fp8_quant(rows)
    holds(rows, in_fp8, got.view(1, 1), largest_of_groups(rows, 256) / 448)
    static = torch.full((1, 1), 0.3, device="cuda")
    holds(rows, *scaled_fp8_quant(rows, static), static)


def case_a_static_scale_in_triton_rounds_nothing():
    from sglang.kernels.ops.quantization.fp8_kernel import static_quant_fp8

    rows = randn(3, 256)
    in_fp8, scale = static_quant_fp8(rows, torch.full((1,), 0.3, device="cuda"))
    copy = torch.empty_like(in_fp8)
    copy[:] = in_fp8.mT.contiguous().mT
    close(copy.to(torch.float32) * scale, rows, 0.07 if IS_REAL else 1e-5)


def case_norms_that_end_in_fp8():
    from flashinfer.norm import fused_add_rmsnorm_quant, rmsnorm_quant

    rows = randn(1, 256)
    residual = randn(1, 256)
    total = rows + residual
    weight = randn(256)
    scale = torch.full((1,), 0.3, device="cuda")
    in_fp8 = whole_numbers(1, 256)
    rmsnorm_quant(in_fp8, rows, weight, scale, norms.EPS)
    holds(norms.normed(rows, weight), in_fp8, scale[None], scale[None])
    fused_add_rmsnorm_quant(in_fp8, rows, residual, weight, scale, norms.EPS)
    close(residual, total)
    holds(norms.normed(total, weight), in_fp8, scale[None], scale[None])


def case_deep_gemm():
    import deep_gemm

    a = (whole_numbers(4, 256), scales(4, 2))
    b = (whole_numbers(384, 256), scales(3, 2))
    out = randn(4, 384)
    deep_gemm.fp8_gemm_nt(a, b, out)
    left = a[0].float().cpu() * spread(a[1], 1, 128)
    close(out, left @ (b[0].float().cpu() * spread(b[1], 128, 128)).T)


def case_deep_gemms_packed_scales():
    from sglang.srt.layers.quantization.fp8_utils import transform_scale_ue8m0

    per_block = scales(2, 3)
    got = transform_scale_ue8m0(per_block, 130)
    assert got.stride() == (1, 132)
    close(bytes_of_words(got, 3), spread(per_block, 128, 1)[:130], 0)


def case_deep_gemms_aligned_scales():
    from deep_gemm import get_mn_major_tma_aligned_tensor

    plain = scales(2, 5, 3)
    got = get_mn_major_tma_aligned_tensor(plain)
    assert got.stride() == (24, 1, 8)
    close(got, plain, 0)


def case_scaled_mm():
    from sgl_kernel import fp8_scaled_mm

    a = whole_numbers(5, 128)
    b = whole_numbers(64, 128).T
    of_rows = scales(5, 1)
    of_columns = scales(64, 1)
    bias = randn(64)
    wanted = a.float() @ b.float() * of_rows * of_columns.T + bias
    close(fp8_scaled_mm(a, b, of_rows, of_columns, HALF, bias), wanted)


def case_bmm():
    from flashinfer import bmm_fp8

    a = whole_numbers(2, 5, 128)
    b = whole_numbers(2, 64, 128).mT
    of_a = scales(1)
    of_b = scales(1)
    close(bmm_fp8(a, b, of_a, of_b, HALF), a.float() @ b.float() * of_a * of_b)
