"""RMS norms, against their formula."""

import torch

from cpu.gpu.tensors import close, only_on, randn

EPS = 0.1  # large, so that a lost one shows


def normed(rows, weight):
    rows = rows.float()
    return rows / (rows.square().mean(-1, keepdim=True) + EPS).sqrt() * weight


def case_rmsnorm():
    from sgl_kernel import rmsnorm

    rows = randn(3, 128)
    weight = randn(128)
    close(rmsnorm(rows, weight, EPS), normed(rows, weight))


def case_fused_add_rmsnorm():
    from sgl_kernel import fused_add_rmsnorm

    rows = randn(3, 128)
    residual = randn(3, 128)
    weight = randn(128)
    total = rows + residual
    fused_add_rmsnorm(rows, residual, weight, EPS)
    close(residual, total)
    close(rows, normed(total, weight))


def case_gemmas_norms():
    from sgl_kernel import gemma_fused_add_rmsnorm, gemma_rmsnorm

    rows = randn(3, 128)
    residual = randn(3, 128)
    weight = randn(128)
    total = rows + residual
    close(gemma_rmsnorm(rows, weight, EPS), normed(rows, weight + 1))
    gemma_fused_add_rmsnorm(rows, residual, weight, EPS)
    close(residual, total)
    close(rows, normed(total, weight + 1))


def case_heads():
    from sglang.kernels.ops.layernorm.norm import fused_inplace_qknorm

    queries, keys = randn(2, 3, 4, 64)
    query_weight, key_weight = randn(2, 64)
    wanted_queries = normed(queries, query_weight)
    wanted_keys = normed(keys, key_weight)
    fused_inplace_qknorm(queries, keys, query_weight, key_weight, EPS)
    close(queries, wanted_queries)
    close(keys, wanted_keys)


@only_on("1.0.1")
def case_blackwells_norms():
    from sglang.kernels.ops.layernorm import norm

    rows = randn(3, 128)
    residual = randn(3, 128)
    weight = randn(128)
    total = rows + residual
    out = torch.empty_like(rows)
    norm.rmsnorm(rows, weight, out, EPS)
    close(out, normed(rows, weight))
    norm.fused_add_rmsnorm(rows, residual, weight, EPS)
    close(residual, total)
    close(rows, normed(total, weight))


@only_on("1.0.1")
def case_a_norm_into_fp8():
    from sglang.kernels.ops.layernorm import norm

    rows = randn(3, 128)
    weight = randn(128)
    out = torch.empty_like(rows, dtype=torch.float8_e4m3fn)
    norm.rmsnorm_quant(rows, weight, torch.tensor([0.25], device="cuda"), out, EPS)
    close(out.float() * 0.25, normed(rows, weight), tolerance=0.07)
