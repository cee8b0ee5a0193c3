"""Runs SGLang's Triton kernels, in Triton's interpreter unless another feature has a stand-in."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import twin
from graphgate_cpu.features._shared import NO_GRAPHS

FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.text("attention-backend") == "triton",
    builds_on=(twin.FEATURE,),
    flags={
        "triton-attention-num-kv-splits": "2",
        "disable-hybrid-swa-memory": False,  # Triton's attention reads that pool rightly
        **NO_GRAPHS,
    },
    capabilities=("supports_triton",),
)
