"""RMS norms, against their formula."""

from cpu.gpu.tensors import close, randn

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
