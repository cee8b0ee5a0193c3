"""Activations, against their formulas."""

import math

import torch

from cpu.gpu.blackwell import on_blackwell
from cpu.gpu.tensors import IS_REAL, close, only_on, randn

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


def case_squared_relu():
    from sglang.kernels.ops.activation.activation import relu2

    rows = randn(3, 256)
    close(relu2(rows), torch.where(rows > 0, rows * rows, 0))


@on_blackwell
def case_a_gate_with_its_projection():
    from graphgate_cpu.gpu import table

    rows = randn(3, 128)
    weight = randn(256, 128) / 10
    if IS_REAL:
        from sglang.kernels.ops.gemm import dual_gemm_swiglu

        out = dual_gemm_swiglu(rows, weight)
    else:  # only a server that is shown a GB300 gets it by SGLang's name
        out = table.operator("sglang.dual_gemm_swiglu")(rows, weight, -1)
    close(out, FORMULAS["silu"](rows @ weight[:128].T) * (rows @ weight[128:].T))


@on_blackwell
@only_on("1.0.1")
def case_softmax_with_a_temperature_for_each_request():
    from sglang.kernels.ops.sampling import softmax_jit

    logits = randn(4, 192, dtype=torch.float32)
    temperatures = torch.tensor([0.5, 2.0], device="cuda")
    weights = torch.cat([logits[:2] * 2, logits[2:] / 2]).exp()
    got = softmax_jit.softmax(logits, temperatures, rows_per_request=2)
    close(got, weights / weights.sum(1, keepdim=True), tolerance=1e-5)
