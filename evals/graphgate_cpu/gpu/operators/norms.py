"""RMS norms."""

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in


@stands_in("sgl_kernel.rmsnorm")
def rmsnorm(
    input: Tensor,
    weight: Tensor,
    eps: float = 1e-6,
    out: Tensor | None = None,
    enable_pdl: bool | None = None,
) -> Tensor:
    normed = torch.rms_norm(input.float(), input.shape[-1:], weight.float(), eps)
    if out is None:
        return normed.to(input.dtype)
    return out.copy_(normed)


@stands_in("sgl_kernel.fused_add_rmsnorm")
def fused_add_rmsnorm(
    input: Tensor,
    residual: Tensor,
    weight: Tensor,
    eps: float = 1e-6,
    enable_pdl: bool | None = None,
) -> None:
    """Add the input to the residual, and put the norm of that sum in the input's place."""
    rmsnorm(residual.add_(input), weight, eps, out=input)


@stands_in("jit.qknorm.qknorm")
def norm_heads(
    _template: tuple[str, ...], q: Tensor, k: Tensor, q_weight: Tensor, k_weight: Tensor, eps: float
) -> None:
    rmsnorm(q, q_weight, eps, out=q)
    rmsnorm(k, k_weight, eps, out=k)
