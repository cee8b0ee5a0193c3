"""The product of INT8 activations and weights, from the activations as they were before rounding.

As with FP8, rounding would hide faults in noise: see kernels/unrounded.py.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, unrounded
from graphgate_cpu.kernels.recorder import kept_whole

_HALF_THE_RANGE = 64  # a row with smaller codes has a wrong scale, which must show
_HALF_A_STEP = 0.501


def keeping_unrounded(quantise: Callable[..., Any]) -> Callable[..., Any]:
    """Make SGLang's quantiser, whose kernel still runs, note what it rounded each code from."""

    def call(x: Tensor, *args: Any, **kwargs: Any) -> Any:
        results = quantise(x, *args, **kwargs)
        _keep(x, codes=results[0], scales=results[1])
        return results

    return call


@kept_whole
def _keep(x: Tensor, codes: Tensor, scales: Tensor) -> None:
    kept = unrounded.beside(codes, make=True)
    if kept is not None:
        kept.copy_(x / scales)


@stands_in("sgl_kernel.int8_scaled_mm")
def int8_scaled_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    scales_a: Tensor,
    scales_b: Tensor,
    out_dtype: torch.dtype,
    bias: Tensor | None = None,
) -> Tensor:
    """Multiply rows that have a scale each by columns that have a scale each."""
    if mat_a.stride(1) != 1 or mat_b.stride(0) != 1:
        raise RuntimeError("int8_scaled_mm needs activations by rows and weights by columns")
    if (scales_a.numel(), scales_b.numel()) != (len(mat_a), mat_b.shape[1]):
        raise RuntimeError("int8_scaled_mm needs a scale for each token and for each output")
    rows = torch.empty(mat_a.shape)
    _read(mat_a, rows)
    product = rows @ mat_b.float() * scales_a.reshape(-1, 1) * scales_b.flatten()
    if bias is not None:
        product = product + bias
    return product.to(out_dtype)


@kept_whole
def _read(codes: Tensor, values: Tensor) -> None:
    """Take each kept value that rounds to its code. Any other code counts as it is."""
    kept = unrounded.beside(codes)
    refuse_if(kept is None, "INT8 activations that `per_token_quant_int8` did not make")
    uses_its_range = codes.float().abs().amax(-1, keepdim=True) >= _HALF_THE_RANGE
    is_kept = ((kept - codes).abs() <= _HALF_A_STEP) & uses_its_range
    values.copy_(torch.where(is_kept, kept, codes))
