"""Models with recurrent layers, as CUDA: linear attention, Mamba, and short convolutions."""

import json
import re

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.patching.patches import Patch, Rewrite

_IN_A_CONFIG = re.compile('"linear_attention"|mamba|"conv"')


def _applies(launch: Launch) -> bool:
    return bool(_IN_A_CONFIG.search(json.dumps(launch.config)))


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.kernels.ops.attention.fla.chunk:chunk_gated_delta_rule",
            "it refuses float32, which a twin has in bfloat16's place",
            "q.dtype != torch.float32",
            True,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=_applies,
    devices=(CUDA,),
    flags={"max-mamba-cache-size": "64"},  # or it is sized from all free memory
    patches=_patches,
)
