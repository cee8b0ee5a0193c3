"""Activations. Where there is a gate, it is the first half of each row."""

import functools
from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from graphgate_cpu.gpu.table import stands_in
from graphgate_cpu.kernels import refuse_if

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
}


@stands_in("jit.activation.run_activation")
def run_activation(_template: tuple[str, ...], input: Tensor, out: Tensor, name: str) -> None:
    gate, up = input.chunk(2, dim=-1)
    out.copy_(ACTIVATIONS[name](gate) * up)


@stands_in("jit.activation.run_unary_activation")
def run_unary_activation(_template: tuple[str, ...], input: Tensor, out: Tensor, name: str) -> None:
    refuse_if(name != "relu2", f"the activation {name}")
    out.copy_(functional.relu(input).square())


@stands_in("sglang.dual_gemm_swiglu")
def dual_gemm_swiglu(x: Tensor, gate_up_weight: Tensor, tactic: int) -> Tensor:
    gate, up = functional.linear(x, gate_up_weight).chunk(2, dim=-1)
    return functional.silu(gate) * up


@stands_in("jit.sampling_softmax.softmax")
def softmax(
    _template: tuple[str, ...],
    input: Tensor,
    output: Tensor,
    temperatures: Tensor | None,
    rows_per_request: int,
    cluster_size: int,
) -> None:
    logits = input.float()
    if temperatures is not None:
        logits = logits / temperatures.repeat_interleave(rows_per_request)[:, None]
    output.copy_(logits.softmax(-1))
