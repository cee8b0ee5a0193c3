"""PyTorch's own product of FP8 matrices. Its form for a CPU would read the rounded activations."""

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, unrounded
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("torch._scaled_mm")
def scaled_mm(
    mat1: Tensor,
    mat2: Tensor,
    *,
    scale_a: Tensor,
    scale_b: Tensor,
    out_dtype: torch.dtype,
    bias: Tensor | None = None,
) -> Tensor:
    """Multiply two matrices that have one scale each."""
    refuse_if(scale_a.numel() > 1 or scale_b.numel() > 1, "_scaled_mm with several scales a side")
    if mat1.stride(1) != 1 or mat2.stride(0) != 1:
        raise RuntimeError("_scaled_mm needs its first matrix by rows and its second by columns")
    product = torch.empty(len(mat1), mat2.shape[1])
    _multiply(product, mat1, mat2)
    product = product * scale_a * scale_b
    if bias is not None:
        product = product + bias
    return product.to(out_dtype)


@kept_whole
def _multiply(product: Tensor, mat1: Tensor, mat2: Tensor) -> None:
    product.copy_(unrounded.read(mat1) @ mat2.float())
