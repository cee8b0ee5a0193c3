"""Models with layers of linear attention, such as Qwen3.5."""

import contextlib
import json

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import triton
from graphgate_cpu.features._shared import SLOW_KERNEL, never_pinned
from graphgate_cpu.patching.patches import Add, Patch, Replace, Shortcut

_KERNELS = "sglang.kernels.ops"
_FLA = f"{_KERNELS}.attention.fla"
_CONVOLUTION = f"{_KERNELS}.mamba.causal_conv1d_triton"
_PROJECTIONS = f"{_KERNELS}.attention.triton_gdn_fused_proj"


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import linear_attention as linear

    return [
        never_pinned("tensor"),
        Add("torch.cpu:device", "the CPU has no context that selects it", contextlib.nullcontext),
        Replace(
            f"{_FLA}.chunk:chunk_gated_delta_rule",
            "it is a GPU kernel, which refuses float32",
            linear.prefill,
        ),
        Shortcut(
            f"{_FLA}.fused_recurrent:fused_recurrent_gated_delta_rule_packed_decode",
            SLOW_KERNEL,
            linear.decode,
        ),
        Shortcut(
            f"{_KERNELS}.attention.linear.fused_gdn_gating:fused_gdn_gating",
            SLOW_KERNEL,
            linear.gates,
            formerly=f"{_FLA}.fused_gdn_gating:fused_gdn_gating",
        ),
        Shortcut(
            f"{_PROJECTIONS}:fused_qkvzba_split_reshape_cat_contiguous",
            SLOW_KERNEL,
            linear.split_projections,
        ),
        Shortcut(
            f"{_KERNELS}.elementwise.elementwise:fused_sigmoid_mul",
            SLOW_KERNEL,
            linear.gate_attention,
        ),
        Shortcut(f"{_CONVOLUTION}:causal_conv1d_fn", SLOW_KERNEL, linear.convolve_prefill),
        Shortcut(f"{_CONVOLUTION}:causal_conv1d_update", SLOW_KERNEL, linear.convolve_decode),
        Shortcut(f"{_FLA}.layernorm_gated:RMSNorm.forward", SLOW_KERNEL, linear.gated_norm),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: '"linear_attention"' in json.dumps(launch.config),
    requires=(triton.FEATURE,),
    flags={"max-mamba-cache-size": "64"},  # or it is sized from all free memory
    env={"SGLANG_MAMBA_CONV_DTYPE": "float32"},  # whatever --dtype says, it is not
    patches=_patches,
)
