"""Gated activations. The gate is the first half of each row."""

import functools
from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from graphgate_cpu.gpu.table import stands_in

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": functools.partial(functional.gelu, approximate="tanh"),
}


@stands_in("jit.activation.run_activation")
def run_activation(_template: tuple[str, ...], input: Tensor, out: Tensor, name: str) -> None:
    gate, up = input.chunk(2, dim=-1)
    out.copy_(ACTIVATIONS[name](gate) * up)
