"""Gated activations, against their formulas."""

import math

import torch

from cpu.gpu.tensors import close, randn

FORMULAS = {
    "silu": lambda x: x / (1 + torch.exp(-x)),
    "gelu": lambda x: x * (1 + torch.erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + torch.tanh((x + 0.044715 * x**3) * math.sqrt(2 / math.pi))) / 2,
}


def case_gated():
    from sglang.kernels.ops.activation.activation import run_activation

    rows = randn(3, 256)
    for name, formula in FORMULAS.items():
        close(run_activation(name, rows, None), formula(rows[:, :128].float()) * rows[:, 128:])
