"""Expert parallelism for SGLang's plain-PyTorch MoE."""

from typing import Any

from sglang.srt.layers.moe import fused_moe_native


def install() -> None:
    """Teach the native MoE about experts that live on another rank.

    Those have id -1, which it cannot index. They become expert 0 with weight 0, and since it
    cannot take one id twice in a row either, each top-k slot gets a pass of its own.
    """
    native = fused_moe_native.moe_forward_native

    def forward(layer: Any, hidden: Any, routing: Any, *args: Any, **kwargs: Any) -> Any:
        weights = routing.topk_weights.masked_fill(routing.topk_ids < 0, 0).split(1, dim=1)
        experts = routing.topk_ids.clamp_min(0).split(1, dim=1)
        return sum(
            native(layer, hidden, routing._replace(topk_weights=w, topk_ids=e), *args, **kwargs)
            for w, e in zip(weights, experts, strict=True)
        )

    fused_moe_native.moe_forward_native = forward
