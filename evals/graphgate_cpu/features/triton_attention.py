"""SGLang's Triton attention backend, with stand-ins for its two kernels.

`torch_native` has no decode graph, no drafts and no attention sinks, so those require this.
"""

from graphgate_cpu.feature import Feature, only_if_required
from graphgate_cpu.features import graph, triton
from graphgate_cpu.features._shared import SLOW_KERNEL
from graphgate_cpu.patching.patches import Patch, Replace

_KERNELS = "sglang.kernels.ops.attention"


def _patches() -> list[Patch]:
    from graphgate_cpu.kernels import attention

    return [
        Replace(f"{_KERNELS}.extend_attention:extend_attention_fwd", SLOW_KERNEL, attention.extend),
        Replace(f"{_KERNELS}.decode_attention:decode_attention_fwd", SLOW_KERNEL, attention.decode),
    ]


FEATURE = Feature(
    __name__,
    applies=only_if_required,
    requires=(triton.FEATURE,),
    builds_on=(graph.FEATURE,),
    flags={"attention-backend": "triton"},
    patches=_patches,
)
