"""What the fused MoE does between and after its two Triton kernels."""

from typing import Any

import torch
from torch import Tensor

from graphgate_cpu.gpu.operators.activations import ACTIVATIONS
from graphgate_cpu.gpu.table import stands_in


@stands_in("jit.activation.run_activation_filtered")
def run_activation_filtered(
    _template: Any, input: Tensor, out: Tensor, expert_ids: Tensor, expert_step: int, name: str
) -> None:
    """Gate each row, but leave those alone whose expert is on another rank."""
    gate, up = input.chunk(2, dim=-1)
    is_remote = expert_ids[torch.arange(len(input)) // expert_step] == -1
    out.copy_(torch.where(is_remote[:, None], out, ACTIVATIONS[name](gate) * up))


@stands_in("sgl_kernel.moe_sum_reduce")
def moe_sum_reduce(
    input_tensor: Tensor, output_tensor: Tensor, routed_scaling_factor: float = 0
) -> None:
    """Add up the outputs of each token's experts."""
    output_tensor.copy_(input_tensor.float().sum(1) * routed_scaling_factor)
