"""FlashInfer's RMS norms that end in FP8, under the static scale of the layer that follows."""

from torch import Tensor

from graphgate_cpu.gpu.operators import norms
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import unrounded
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("flashinfer.rmsnorm_quant")
@kept_whole
def rmsnorm_quant(
    out: Tensor,
    input: Tensor,
    weight: Tensor,
    scale: float | Tensor,
    eps: float = 1e-6,
    enable_pdl: bool | None = None,
) -> None:
    unrounded.write(out, norms.rmsnorm(input, weight, eps) / scale)


@stands_in("flashinfer.fused_add_rmsnorm_quant")
@kept_whole
def fused_add_rmsnorm_quant(
    out: Tensor,
    input: Tensor,
    residual: Tensor,
    weight: Tensor,
    scale: float | Tensor,
    eps: float = 1e-6,
    enable_pdl: bool | None = None,
) -> None:
    """Add the input to the residual, and write the norm of that sum."""
    rmsnorm_quant(out, residual.add_(input), weight, scale, eps)
