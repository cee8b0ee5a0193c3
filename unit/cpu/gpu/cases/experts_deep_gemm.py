"""DeepGEMM's grouped products, against one plain product for each expert."""

import torch

from cpu.gpu.tensors import close, ints, randn

WIDTH = 256


def scaled(*shape, rows_of_a_scale):
    """Return FP8 values with scales that are powers of two, and what they stand for."""
    values = torch.randn(*shape).to(torch.float8_e4m3fn).to("cuda")
    tiles = (*shape[:-2], shape[-2] // rows_of_a_scale, shape[-1] // 128)
    scales = 2.0 ** torch.randint(-5, -1, tiles).to("cuda")
    spread = torch.kron(scales, torch.ones(rows_of_a_scale, 128, device="cuda"))
    return (values, scales), values.float() * spread


def case_contiguous():
    import deep_gemm

    rows, exact_rows = scaled(384, WIDTH, rows_of_a_scale=1)
    weights, exact_weights = scaled(3, WIDTH, WIDTH, rows_of_a_scale=128)
    out = randn(384, WIDTH)
    experts = ints([0] * 256 + [2] * 100 + [-1] * 28)
    deep_gemm.m_grouped_fp8_gemm_nt_contiguous(rows, weights, out, experts)
    close(out[:256], exact_rows[:256] @ exact_weights[0].T)
    close(out[256:356], exact_rows[256:356] @ exact_weights[2].T)


def case_masked():
    import deep_gemm

    rows, exact_rows = scaled(3, 128, WIDTH, rows_of_a_scale=1)
    weights, exact_weights = scaled(3, WIDTH, WIDTH, rows_of_a_scale=128)
    out = randn(3, 128, WIDTH)
    deep_gemm.fp8_m_grouped_gemm_nt_masked(rows, weights, out, ints([5, 0, 2]), 4)
    close(out[0, :5], exact_rows[0, :5] @ exact_weights[0].T)
    close(out[2, :2], exact_rows[2, :2] @ exact_weights[2].T)
