"""Products of FP8 matrices, in DeepGEMM, CUTLASS and FlashInfer."""

import torch
from torch import Tensor

from graphgate_cpu.gpu import cards
from graphgate_cpu.gpu.operators import fp8_scales
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, unrounded
from graphgate_cpu.kernels.recorder import kept_whole

Scaled = tuple[Tensor, Tensor]  # FP8 values, and their scales
_BLOCK = 128
_MX_TILE = (1, 32)
_BLACKWELL = 10


def as_deep_gemm_reads(scaled: Scaled, tile: tuple[int, int], *, casts: bool = True) -> Tensor:
    """Return what an operand of DeepGEMM's stands for.

    Packed scales are always one row for each row of values. Unless told not to, a Blackwell casts
    other scales to UE8M0.
    """
    values, scales = scaled
    refuse_if(values.dtype != unrounded.FP8, f"DeepGEMM with an operand of {values.dtype}")
    if scales.dtype == torch.int32:
        groups = -(-values.shape[-1] // tile[1])
        return fp8_scales.dequantised(values, fp8_scales.unpacked(scales, groups), (1, tile[1]))
    if casts and cards.shown().major == _BLACKWELL:
        scales = fp8_scales.from_exponents(fp8_scales.exponents_of(scales))
    return fp8_scales.dequantised(values, scales, tile)


@stands_in("deep_gemm.fp8_gemm_nt", "deep_gemm.fp8_fp4_gemm_nt")
@kept_whole
def gemm_nt(
    a: Scaled,
    b: Scaled,
    d: Tensor,
    *,
    recipe: tuple[int, int, int] | None = None,
    recipe_a: tuple[int, int] | None = None,
    recipe_b: tuple[int, int] | None = None,
    disable_ue8m0_cast: bool = False,
) -> None:
    """Write `a @ b.T` into `d`. A recipe says how many rows and columns share a scale."""
    rows_of_a, rows_of_b, columns = recipe or (1, _BLOCK, _BLOCK)
    left = as_deep_gemm_reads(a, recipe_a or (rows_of_a, columns), casts=not disable_ue8m0_cast)
    right = as_deep_gemm_reads(b, recipe_b or (rows_of_b, columns), casts=not disable_ue8m0_cast)
    d.copy_(left @ right.T)


@kept_whole
def _multiply(out: Tensor, a: Tensor, b: Tensor, a_scales: Tensor, b_scales: Tensor) -> None:
    if b.stride(-2) != 1:
        raise ValueError("the second matrix of an FP8 product must be stored by columns")
    out.copy_((unrounded.read(a) * a_scales) @ (unrounded.read(b) * b_scales))


@stands_in("sgl_kernel.fp8_scaled_mm")
def scaled_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    scales_a: Tensor,
    scales_b: Tensor,
    out_dtype: torch.dtype,
    bias: Tensor | None = None,
) -> Tensor:
    """Multiply with a scale for each row of `mat_a`, or one for all, and each column of `mat_b`."""
    out = torch.empty(len(mat_a), mat_b.shape[1], dtype=out_dtype)
    _multiply(out, mat_a, mat_b, scales_a.view(-1, 1), scales_b.view(1, mat_b.shape[1]))
    if bias is not None:
        out += bias
    return out


@stands_in("flashinfer.bmm_fp8")
def bmm(
    A: Tensor,
    B: Tensor,
    A_scale: Tensor,
    B_scale: Tensor,
    dtype: torch.dtype,
    out: Tensor | None = None,
    backend: str = "cublas",
) -> Tensor:
    """Multiply batches of matrices, with one scale for each side."""
    refuse_if(A_scale.numel() > 1 or B_scale.numel() > 1, "bmm_fp8 with several scales a side")
    if out is None:
        out = torch.empty(*A.shape[:2], B.shape[2], dtype=dtype)
    _multiply(out, A, B, A_scale, B_scale)
    return out


@kept_whole
def _multiply_mxfp8(out: Tensor, a: Scaled, b: Scaled) -> None:
    operands = []
    for values, swizzled in (a, b):
        rows, columns = values.shape
        exponents = fp8_scales.unswizzled(swizzled, rows, columns // _MX_TILE[1])
        scales = fp8_scales.from_exponents(exponents)
        operands.append(fp8_scales.dequantised(values, scales, _MX_TILE))
    out.copy_(operands[0] @ operands[1].T)


@stands_in("flashinfer.mm_mxfp8")
def mm_mxfp8(
    a: Tensor,
    b: Tensor,
    a_descale: Tensor,
    b_descale: Tensor,
    *,
    out_dtype: torch.dtype,
    use_8x4_sf_layout: bool = False,
    backend: str = "auto",
    batch_invariant: bool = False,
    skip_check: bool = False,
) -> Tensor:
    is_usual = a_descale.ndim == b_descale.ndim == 1 and not use_8x4_sf_layout
    refuse_if(not is_usual or backend == "trtllm", "mm_mxfp8 with scales in another layout")
    out = torch.empty(len(a), b.shape[1], dtype=out_dtype)
    _multiply_mxfp8(out, (a, a_descale), (b.T, b_descale))
    return out


vars(mm_mxfp8)["is_backend_supported"] = lambda backend, _sm: backend in ("cutlass", "cute-dsl")
