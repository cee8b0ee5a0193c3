"""RMS norms."""

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import unrounded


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


@stands_in("sgl_kernel.gemma_rmsnorm")
def gemma_rmsnorm(
    input: Tensor,
    weight: Tensor,
    eps: float = 1e-6,
    out: Tensor | None = None,
    enable_pdl: bool | None = None,
) -> Tensor:
    return rmsnorm(input, 1 + weight.float(), eps, out)


@stands_in("sgl_kernel.gemma_fused_add_rmsnorm")
def gemma_fused_add_rmsnorm(
    input: Tensor,
    residual: Tensor,
    weight: Tensor,
    eps: float = 1e-6,
    enable_pdl: bool | None = None,
) -> None:
    fused_add_rmsnorm(input, residual, 1 + weight.float(), eps)


@stands_in("jit.rmsnorm.rmsnorm")
def rmsnorm_in_any_mode(
    template: tuple[str, ...],
    input: Tensor,
    weight: Tensor,
    out: Tensor | None,
    residual: Tensor | None,
    scale: Tensor | None,
    eps: float,
) -> None:
    """Norm as the template's mode says: after adding the residual, and then into FP8."""
    mode = template[2]
    rows = input
    if residual is not None and mode.startswith("FUSED_ADD"):
        rows = residual.add_(input)
    normed = rmsnorm(rows, weight, eps)
    if scale is not None and mode.endswith("QUANT"):
        normed = normed / scale
    unrounded.write(input if out is None else out, normed)


@stands_in("jit.qknorm.qknorm")
def norm_heads(
    _template: tuple[str, ...], q: Tensor, k: Tensor, q_weight: Tensor, k_weight: Tensor, eps: float
) -> None:
    rmsnorm(q, q_weight, eps, out=q)
    rmsnorm(k, k_weight, eps, out=k)
