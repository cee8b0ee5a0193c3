"""The product of INT8 matrices, against one in float32."""

import torch

from cpu.gpu.tensors import HALF, close, randn


def case_int8_scaled_mm():
    from sgl_kernel import int8_scaled_mm
    from sglang.kernels.ops.quantization.int8_kernel import per_token_quant_int8

    from graphgate_cpu.gpu.operators.int8 import keeping_unrounded

    rows = randn(3, 128)
    weight = torch.randint(-127, 128, (64, 128), dtype=torch.int8).cuda()
    scales = (0.5 + torch.rand(64, 1)).cuda() / 4000
    bias = randn(64)
    codes, scales_of_rows = keeping_unrounded(per_token_quant_int8)(rows)
    got = int8_scaled_mm(codes, weight.T, scales_of_rows, scales, HALF, bias)
    close(got, rows.float() @ (weight * scales).T + bias)
