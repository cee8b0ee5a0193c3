"""DeepSeek-V4.1 as a GB300 serves it."""

from graphgate.twins.devices import CARD_VARIABLE, CUDA
from graphgate_cpu.feature import Feature
from graphgate_cpu.features import deepseek_v41, gpu, replay_tail_graph, twin
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite


def _patches() -> list[Patch]:
    import torch

    return [
        Rewrite(
            "sglang.srt.multimodal.deepseek_v41_image_processing:patchify_image_rust",
            "it reads the bits of a true bfloat16, which is float32 to the rest of SGLang",
            "torch.from_numpy",
            lambda bits: torch.from_numpy(bits).view(torch.bfloat16).float(),
        ),
        Rewrite(
            "sglang.srt.layers.moe.moe_runner.triton_utils.fused_moe:_fused_moe_kernel_sequence",
            "it asserts the published limit, which a twin's activations would never reach",
            "swiglu_limit == 10",
            True,
        ),
        Rewrite(
            "sglang.srt.models.deepseek_v4:MQALayer.forward",
            "a twin has too few heads for the path that the model's queries take to TensorRT-LLM",
            "self.n_local_heads in (8, 16, 32, 64, 128)",
            True,
        ),
        Rewrite(
            "sglang.srt.layers.engram:resolve_engram_config",
            "over NVLink, ranks read each other's tables through a GPU's driver",
            "_tp_in_one_nvlink_domain()",
            False,
            since="1.0.1",
        ),
        Replace(
            "sglang.srt.models.deepseek_v4_dspark:_PAD_NUM_HEADS",
            "on one rank it pads a twin's few heads, and not their sinks",
            0,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=deepseek_v41.FEATURE.applies,
    devices=(CUDA,),
    builds_on=(twin.FEATURE, gpu.FEATURE),
    flags={
        "enable-multimodal": False,  # it has an image path of its own
        "dsv4-attn-backend": "flashmla",  # MegaAttention needs eight heads in each group
        # These take the place of kernels that are written in CuTe.
        "mm-attention-backend": "triton_attn",
        "bf16-gemm-backend": "torch",
        "moe-runner-backend": "triton",
    },
    env={
        CARD_VARIABLE: "GB300",
        # SGLang's own switches from TileLang's kernels to PyTorch.
        "SGLANG_OPT_USE_TILELANG_MHC_PRE": "0",
        "SGLANG_OPT_USE_TILELANG_MHC_POST": "0",
        "SGLANG_DSPARK_NVLINK_VOCAB_GATHER": "0",
        **replay_tail_graph.FEATURE.env,
    },
    patches=_patches,
)
