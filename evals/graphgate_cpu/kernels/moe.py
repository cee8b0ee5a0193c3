"""Stands in for the fused MoE, by adding to SGLang's native one or by taking its place."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Moe = Callable[..., Any]


def with_remote_experts(native: Moe) -> Moe:
    """Make a MoE take experts on another rank, whose id is -1, as expert 0 with weight 0.

    The native MoE cannot take one id twice in a row, so each top-k slot gets a pass of its own.
    """

    def forward(layer: Any, x: Tensor, topk_output: Any, *args: Any, **kwargs: Any) -> Any:
        weights = topk_output.topk_weights.masked_fill(topk_output.topk_ids < 0, 0)
        experts = topk_output.topk_ids.clamp_min(0)
        outputs = []
        for weight, expert in zip(weights.split(1, dim=1), experts.split(1, dim=1), strict=True):
            one_slot = topk_output._replace(topk_weights=weight, topk_ids=expert)
            outputs.append(native(layer, x, one_slot, *args, **kwargs))
        return sum(outputs)

    return forward


def with_weighted_input(native: Moe) -> Moe:
    """Make a MoE weigh the input of a token's one expert and not its output, as Llama 4 asks."""

    def forward(
        layer: Any, x: Tensor, topk_output: Any, moe_runner_config: Any, *args: Any, **kwargs: Any
    ) -> Any:
        weights = topk_output.topk_weights
        if moe_runner_config.apply_router_weight_on_input and weights.shape[1] == 1:
            x = x * weights
            topk_output = topk_output._replace(topk_weights=torch.ones_like(weights))
            moe_runner_config = copy.copy(moe_runner_config)
            moe_runner_config.apply_router_weight_on_input = False
        return native(layer, x, topk_output, moe_runner_config, *args, **kwargs)

    return forward


def all_experts(layer: Any, x: Tensor, topk_output: Any, moe_runner_config: Any) -> Tensor:
    """Run every expert on every token, so that no shape depends on the routing.

    An expert on another rank has id -1, which matches none of this rank's.
    """
    inner = _each_expert(layer, "w13_weight", x[:, None])
    outputs = _each_expert(layer, "w2_weight", _gated(inner, moe_runner_config))
    chosen = topk_output.topk_ids[..., None] == torch.arange(len(layer.w2_weight))
    shares = (topk_output.topk_weights[..., None] * chosen).sum(1)
    return (outputs * shares[..., None]).sum(1).to(x.dtype)


def _each_expert(layer: Any, name: str, rows: Tensor) -> Tensor:
    """Apply one of each expert's matrices, and its bias, to [token, expert, cell]."""
    product = torch.einsum("tei,eoi->teo", rows, getattr(layer, name))
    bias = getattr(layer, f"{name}_bias", None)
    return product if bias is None else product + bias


def _gated(inner: Tensor, config: Any) -> Tensor:
    """Multiply one half of each row by the activation of the other."""
    activate = getattr(torch.nn.functional, config.activation)
    if config.gemm1_alpha is None:
        gate, up = _halves(inner, config.swiglu_limit)
        return torch.mul(activate(gate), up)
    # As in gpt-oss, whose two halves are interleaved.
    limit = config.gemm1_clamp_limit
    gate = inner[..., ::2].clamp(max=limit)
    up = inner[..., 1::2].clamp(-limit, limit)
    return torch.mul(activate(config.gemm1_alpha * gate) / config.gemm1_alpha, up + 1)


def limited_swiglu(input: Tensor, output: Tensor, swiglu_limit: float) -> None:
    """Write the activation of a shared expert whose model has a `swiglu_limit`."""
    gate, up = _halves(input, swiglu_limit)
    torch.mul(torch.nn.functional.silu(gate), up, out=output)


def _halves(inner: Tensor, limit: float | None) -> tuple[Tensor, Tensor]:
    """Split rows into the gate, limited from above, and what it gates, limited on both sides."""
    gate, up = inner.chunk(2, -1)
    if limit is None:
        return gate, up
    return gate.clamp(max=limit), up.clamp(-limit, limit)
