"""What a server with several ranks needs on SGLang 0.5.22, where the image bug shows."""

from graphgate_cpu.feature import Feature
from graphgate_cpu.patching.patches import Patch, Rewrite


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.srt.distributed.parallel_state:init_model_parallel_group",
            "it gives NCCL to every platform that it does not know",
            'not (_is_npu or _is_xpu or backend == "mooncake")',
            False,
            until="0.5.22",
        ),
        Rewrite(
            "sglang.srt.layers.moe.topk:select_experts",
            "its PyTorch router refuses the padded batches of EP, and later releases take them",
            "num_token_non_padded is None",
            True,
            until="0.5.22",
        ),
    ]


FEATURE = Feature(__name__, applies=lambda launch: launch.settings.ranks > 1, patches=_patches)
