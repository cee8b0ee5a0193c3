"""The small operators of DeepSeek's layers, against their formulas."""

import torch

from cpu.gpu.latents import EPS, TURNS, normed, rotated
from cpu.gpu.tensors import close, ints, only_on, randn


@only_on("1.0.1")  # 0.5.23 takes other sizes
def case_tiny_gemm():
    from sglang.kernels.ops.gemm.tiny_gemm import tiny_gemm_bf16

    for width in (512, 192):  # only the tensor cores' kernel takes the second
        rows = randn(3, width) / 16
        weight = randn(128, width)
        close(tiny_gemm_bf16(rows, weight), torch.nn.functional.linear(rows, weight))


@only_on("0.5.23")
def case_small_gemm():
    from sglang.kernels.ops.gemm.small_gemm_bf16 import n128k512_gemm_bf16

    rows = randn(3, 512) / 16
    weight = randn(128, 512)
    close(n128k512_gemm_bf16(rows, weight), torch.nn.functional.linear(rows, weight))


def case_a_draft_heads_input():
    from sglang.kernels.ops.layernorm.fused_eh_norm import fused_eh_norm

    rows = randn(2, 3, 512)
    weights = randn(2, 512)
    wanted = torch.cat([normed(rows[0], weights[0]), normed(rows[1], weights[1])], -1)
    close(fused_eh_norm(*rows, *weights, EPS), wanted)


def case_activation_with_a_limit():
    from sglang.kernels.ops.activation.silu_and_mul_clamp import silu_and_mul_clamp

    rows = randn(3, 256)
    out = randn(3, 128)
    silu_and_mul_clamp(rows, out, 0.5)
    gate = torch.where(rows[:, :128] > 0.5, 0.5, rows[:, :128])
    up = torch.where(rows[:, 128:].abs() > 0.5, 0.5 * rows[:, 128:].sign(), rows[:, 128:])
    close(out, gate * gate.sigmoid() * up)


def case_queries_and_keys_in_fp8():
    from sglang.kernels.ops.attention.utils import mla_quantize_and_rope_for_fp8

    q = randn(2, 4, 576)
    k = randn(2, 576)
    positions = ints([5, 9])
    table = torch.cat([TURNS.real, TURNS.imag], -1).to("cuda")
    parts = (q[..., :512], q[..., 512:], k[:, :512], k[:, 512:])
    new_q, *new_k = mla_quantize_and_rope_for_fp8(*parts, positions, table, False, 512, 64)
    close(new_q, rotated(q, positions), 0.07)
    close(torch.cat([part.float() for part in new_k], -1), rotated(k, positions), 0.07)
