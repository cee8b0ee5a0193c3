"""Stand-ins for the GPU kernels that only some model families call. See patches.py."""

import copy
from collections.abc import Callable
from typing import Any

import torch

from graphgate_cpu.patching import Patch


def _with_weighted_input(native: Callable[..., Any]) -> Callable[..., Any]:
    """Llama 4 routes a token to one expert, and weighs its input and not its output."""

    def forward(layer: Any, hidden: Any, routing: Any, config: Any) -> Any:
        if config.apply_router_weight_on_input and routing.topk_weights.shape[1] == 1:
            hidden = hidden * routing.topk_weights
            routing = routing._replace(topk_weights=torch.ones_like(routing.topk_weights))
            config = copy.copy(config)
            config.apply_router_weight_on_input = False
        return native(layer, hidden, routing, config)

    return forward


PATCHES = [
    Patch(
        "sglang.srt.layers.moe.fused_moe_native:moe_forward_native",
        "only the GPU's kernel can apply the router's weight to an expert's input",
        _with_weighted_input,
    ),
]
