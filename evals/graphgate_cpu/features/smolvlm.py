"""Serves SmolVLM, which SGLang has no model for, with the one in graphgate_cpu/models."""

from graphgate_cpu import checkpoint
from graphgate_cpu.feature import Feature
from graphgate_cpu.patching.patches import Patch, Uses

_PARTS = (
    "sglang.srt.managers.mm_utils:general_mm_embed_routine",
    "sglang.srt.managers.mm_utils:MultiModalityDataPaddingPatternMultimodalTokens",
    "sglang.srt.models.llama:LlamaForCausalLM",
    "sglang.srt.multimodal.processors.transformers_auto:TransformersAutoMultimodalProcessor",
)


def _patches() -> list[Patch]:
    return [Uses(part, "our SmolVLM is made of it") for part in _PARTS]


FEATURE = Feature(
    __name__,
    applies=lambda launch: checkpoint.is_smolvlm(launch.folder),
    env={
        "SGLANG_EXTERNAL_MODEL_PACKAGE": "graphgate_cpu.models",
        "SGLANG_EXTERNAL_MM_PROCESSOR_PACKAGE": "graphgate_cpu.models",
        "SGLANG_EXTERNAL_MM_MODEL_ARCH": checkpoint.VISION_ARCHITECTURE,
    },
    patches=_patches,
)
