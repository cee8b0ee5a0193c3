"""DeepSeek-V4.1's bounded replay, in the decoder or in the encoder."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.patching.patches import Patch, Rewrite

IS_CUDA = "get_platform().is_cuda"


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.srt.arg_groups.deepseek_v4_hook:validate_deepseek_v41_features",
            "encoder replay, and decoder replay under DP attention, are refused off CUDA",
            IS_CUDA,
            True,
        ),
    ]


FEATURE = Feature(__name__, applies=lambda launch: launch.settings.replays, patches=_patches)
