"""Multi-head latent attention (MLA), as DeepSeek-V3, Kimi and some of GLM's models have it."""

from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.features import deepseek_v41, triton_attention
from graphgate_cpu.patching.patches import Patch, Rewrite


def _applies(launch: Launch) -> bool:
    text = launch.config.get("text_config") or launch.config
    return bool(text.get("kv_lora_rank")) and not deepseek_v41.FEATURE.applies(launch)


def _patches() -> list[Patch]:
    return [
        Rewrite(
            "sglang.srt.layers.rotary_embedding.factory:get_rope_wrapper",
            "a CPU would get its RoPE from another factory than a GPU does",
            'device != "cpu"',
            True,
        ),
    ]


FEATURE = Feature(
    __name__, applies=_applies, requires=(triton_attention.FEATURE,), patches=_patches
)
