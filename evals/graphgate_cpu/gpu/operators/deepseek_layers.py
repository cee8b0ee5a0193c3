"""The small operators of DeepSeek's layers: products, norms, an activation, FP8 queries."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.operators import rotation
from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if, unrounded
from graphgate_cpu.kernels.recorder import kept_whole


@stands_in(
    "jit.tiny_n_gemm.run",
    "jit.tiny_gemm_simt.run",
    "jit.tiny_gemm_mma.run",
    "jit.small_gemm_bf16_N128K512Trait.run",
)
def multiply(_template: Any, x: Tensor, weight: Tensor, out: Tensor) -> None:
    out.copy_(x.float() @ weight.float().T)


@stands_in("jit.fused_eh_norm.fused_eh_norm")
def normalise_side_by_side(
    _template: Any,
    embeddings: Tensor,
    hidden: Tensor,
    embedding_weight: Tensor,
    hidden_weight: Tensor,
    out: Tensor,
    eps: float,
) -> None:
    """Make a draft head's input from the next tokens' embeddings and the model's last states."""
    width = hidden.shape[1]
    out[:, :width] = torch.rms_norm(embeddings, (width,), embedding_weight, eps)
    out[:, width:] = torch.rms_norm(hidden, (width,), hidden_weight, eps)


@stands_in("jit.dpsk_v4_silu_and_mul_clamp.run")
def gate_within(_template: Any, x: Tensor, out: Tensor, limit: float) -> None:
    """Apply SwiGLU, with the gate cut off above and the other half on both sides."""
    gate, up = x.chunk(2, -1)
    out.copy_(torch.nn.functional.silu(gate.clamp_max(limit)) * up.clamp(-limit, limit))


@stands_in("flashinfer.mla_rope_quantize_fp8")
@kept_whole
def rotate_into_fp8(
    *,
    q_rope: Tensor,
    k_rope: Tensor,
    q_nope: Tensor,
    k_nope: Tensor,
    cos_sin_cache: Tensor,
    pos_ids: Tensor,
    is_neox: bool,
    quantize_dtype: torch.dtype,
    q_rope_out: Tensor,
    k_rope_out: Tensor,
    q_nope_out: Tensor,
    k_nope_out: Tensor,
    quant_scale_q: float,
    quant_scale_kv: float,
    enable_pdl: bool,
) -> None:
    """Write both parts of the queries and of the keys, with the one part rotated."""
    refuse_if(quantize_dtype != unrounded.FP8, f"latent attention in {quantize_dtype}")
    q_rope = q_rope.clone()
    k_rope = k_rope.clone()
    rotation.rotate(q_rope, cos_sin_cache, pos_ids, is_neox=is_neox)
    rotation.rotate(k_rope[:, None], cos_sin_cache, pos_ids, is_neox=is_neox)
    unrounded.write(q_rope_out, q_rope * quant_scale_q)
    unrounded.write(q_nope_out, q_nope * quant_scale_q)
    unrounded.write(k_rope_out, k_rope * quant_scale_kv)
    unrounded.write(k_nope_out, k_nope * quant_scale_kv)
