"""The first projection of latent attention, against PyTorch's linear layer."""

from torch.nn import functional

from cpu.gpu.tensors import close, randn


def case_first_projection():
    from sglang.kernels.ops.gemm.dsv3_fused_a_gemm import dsv3_fused_a_gemm

    rows = randn(3, 7168)
    weight = randn(2112, 7168) / 7168**0.5
    close(dsv3_fused_a_gemm(rows, weight.T), functional.linear(rows, weight))
