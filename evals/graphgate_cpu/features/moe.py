"""A mixture of experts: what SGLang's native MoE lacks, and its GPU kernels have."""

import json
import re

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.patching.patches import Patch, Wrap

NATIVE_MOE = "sglang.srt.layers.moe.fused_moe_native:moe_forward_native"


def has_experts(launch: Launch) -> bool:
    """Say whether the model may have experts. Families name those keys in many ways."""
    return bool(re.search("expert|moe", json.dumps(launch.config), re.IGNORECASE))


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import moe

    return [
        Wrap(
            NATIVE_MOE,
            "the native MoE knows nothing of experts on other ranks",
            moe.with_remote_experts,
        ),
        Wrap(
            NATIVE_MOE,
            "only the GPU's kernel can apply the router's weight to an expert's input",
            moe.with_weighted_input,
        ),
    ]


FEATURE = Feature(__name__, applies=has_experts, patches=_patches)
