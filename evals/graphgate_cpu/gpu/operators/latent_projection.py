"""The first projection of latent attention, which has a kernel of its own for a few tokens."""

from torch import Tensor

from graphgate_cpu.gpu.table import stands_in


@stands_in("jit.dsv3_fused_a_gemm.dsv3_fused_a_gemm")
def dsv3_fused_a_gemm(
    _template: tuple[str, ...], mat_a: Tensor, mat_b: Tensor, output: Tensor
) -> None:
    output.copy_(mat_a @ mat_b)
