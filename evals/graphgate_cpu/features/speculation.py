"""What every kind of speculative decoding needs."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import PLATFORM_CLASS
from graphgate_cpu.patching.patches import Patch, Replace

XPU_HAS_TRITON = "its kernels are CUDA's, and Intel's GPUs get the same in Triton"


def _patches() -> list[Patch]:
    return [
        Replace(
            f"{PLATFORM_CLASS}.supports_speculative_algorithm",
            "a platform has to say that it does",
            lambda platform, algorithm: True,
        ),
        Replace("sglang.kernels.ops.speculative.cache_locs:_is_xpu", XPU_HAS_TRITON, True),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.on("speculative-algorithm"),
    patches=_patches,
)
