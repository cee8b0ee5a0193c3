"""SGLang's Triton attention backend, with stand-ins for its two kernels.

`torch_native` has no decode graph, no drafts and no attention sinks, so this takes its place there.
"""

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import deepseek_v41, graph, triton
from graphgate_cpu.features._shared import SLOW_KERNEL
from graphgate_cpu.patching.patches import Patch, Replace

_KERNELS = "sglang.kernels.ops.attention"


def _applies(launch: Launch) -> bool:
    """Say whether the launch needs more than `torch_native`, and its model brings no backend."""
    if deepseek_v41.FEATURE.applies(launch):
        return False
    return launch.settings.decode_graph or launch.settings.on("speculative-algorithm")


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import attention

    return [
        Replace(f"{_KERNELS}.extend_attention:extend_attention_fwd", SLOW_KERNEL, attention.extend),
        Replace(f"{_KERNELS}.decode_attention:decode_attention_fwd", SLOW_KERNEL, attention.decode),
    ]


FEATURE = Feature(
    __name__,
    applies=_applies,
    requires=(triton.FEATURE,),
    builds_on=(graph.FEATURE, deepseek_v41.FEATURE),
    flags={"attention-backend": "triton"},
    patches=_patches,
)
