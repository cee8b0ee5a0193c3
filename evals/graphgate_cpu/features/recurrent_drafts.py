"""Speculative decoding on a recurrent model, which keeps the state after each draft token."""

from typing import Any

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import linear_attention, speculation
from graphgate_cpu.features._shared import SLOW_KERNEL, Function
from graphgate_cpu.patching.patches import Patch, Rewrite, Shortcut, Wrap

_KERNELS = "sglang.kernels.ops"
_DELTA_RULE = f"{_KERNELS}.attention.linear.fused_sigmoid_gating_recurrent"
_FORMER_DELTA_RULE = f"{_KERNELS}.attention.fla.fused_sigmoid_gating_recurrent"
_SCATTER = f"{_KERNELS}.mamba.mamba_state_scatter_triton"


def _applies(launch: Launch) -> bool:
    return linear_attention.FEATURE.applies(launch) and speculation.FEATURE.applies(launch)


def _with_drafts(convolve_decode: Function) -> Function:
    """Send the convolution of draft tokens to its own stand-in."""
    from graphgate_cpu.kernels import linear_drafts

    def convolve(*args: Any, **kwargs: Any) -> Any:
        if kwargs.get("intermediate_conv_window") is None:
            return convolve_decode(*args, **kwargs)
        return linear_drafts.convolve(*args, **kwargs)

    return convolve


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import linear_drafts

    reason = "it refuses a CPU's tensors, though Triton's interpreter runs its kernel"
    return [
        Wrap(
            f"{_KERNELS}.mamba.causal_conv1d_triton:causal_conv1d_update",
            "Triton's interpreter can't run it on draft tokens",
            _with_drafts,
        ),
        Shortcut(
            f"{_DELTA_RULE}:fused_sigmoid_gating_delta_rule_update",
            SLOW_KERNEL,
            linear_drafts.verify,
            formerly=f"{_FORMER_DELTA_RULE}:fused_sigmoid_gating_delta_rule_update",
        ),
        Rewrite(f"{_SCATTER}:fused_mamba_state_scatter_with_mask", reason, "dst.is_cuda", True),
        Rewrite(f"{_SCATTER}:fused_conv_window_scatter_with_mask", reason, "dst.is_cuda", True),
    ]


FEATURE = Feature(
    __name__,
    applies=_applies,
    requires=(linear_attention.FEATURE, speculation.FEATURE),
    patches=_patches,
)
