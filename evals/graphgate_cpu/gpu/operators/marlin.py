"""Marlin, which multiplies 16-bit activations by weights of 4 or 8 bits."""

from torch import Tensor

from graphgate_cpu.gpu.operators import marlin_layout as layout
from graphgate_cpu.gpu.operators.marlin_types import ScalarType
from graphgate_cpu.gpu.operators.marlin_weights import Matrix, require
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in("jit.gptq_marlin_repack.gptq_marlin_repack")
def gptq_marlin_repack(
    _template: tuple[str, ...],
    b_q_weight: Tensor,
    perm: Tensor,
    out: Tensor,
    size_k: int,
    size_n: int,
    num_bits: int,
) -> None:
    """Lay out in tiles a matrix whose words each hold several inputs."""
    codes = layout.codes_of(b_q_weight.T, num_bits).T
    _check(b_q_weight, codes, size_k, size_n)
    if perm.numel():
        codes = codes[perm]
    out.copy_(layout.tiled(codes, num_bits))


@stands_in("jit.awq_marlin_repack.awq_marlin_repack")
def awq_marlin_repack(
    _template: tuple[str, ...],
    out: Tensor,
    b_q_weight: Tensor,
    size_k: int,
    size_n: int,
    num_bits: int,
) -> None:
    """Lay out in tiles a matrix whose words each hold several outputs, interleaved."""
    codes = layout.deinterleaved(layout.codes_of(b_q_weight, num_bits), num_bits)
    _check(b_q_weight, codes, size_k, size_n)
    out.copy_(layout.tiled(codes, num_bits))


def _check(words: Tensor, codes: Tensor, size_k: int, size_n: int) -> None:
    require(words.is_contiguous(), "contiguous weights")
    require(codes.shape == (size_k, size_n), f"weights for {size_k} inputs and {size_n} outputs")
    require(size_k % 16 == 0 and size_n % 64 == 0, "whole tiles")


@stands_in("jit.gptq_marlin.gptq_marlin_gemm")
@kept_whole
def gptq_marlin_gemm(
    _template: tuple[str, ...],
    a: Tensor,
    b_q_weight: Tensor,
    b_scales: Tensor,
    global_scale: Tensor,
    b_zeros: Tensor,
    g_idx: Tensor,
    perm: Tensor,
    c: Tensor,
    c_tmp: Tensor,
    a_tmp: Tensor,
    workspace: Tensor,
    b_q_type_id: int,
    is_k_full: bool,
    use_atomic_add: bool,
    use_fp32_reduce: bool,
    is_zp_float: bool,
) -> None:
    """Write a layer's outputs into `c`. Scratch space and the way of summing change no value."""
    refuse_if(is_zp_float, "Marlin with zeros that are floats")
    require(a.stride(1) == 1 and a.stride(0) % 8 == 0, "aligned rows of activations")
    require(not workspace.any(), "its locks to start at zero")
    kind = ScalarType.from_id(b_q_type_id)
    matrix = Matrix(kind, b_q_weight, b_scales, global_scale, b_zeros, g_idx, perm, is_k_full)
    c.copy_(matrix.applied(a))
