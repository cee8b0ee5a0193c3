"""What quantised layers need where SGLang's bfloat16 is float32, and no activation is rounded."""

from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature, Launch
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite, Wrap


def _applies(launch: Launch) -> bool:
    return "quantization_config" in launch.config or bool(launch.settings.text("quantization"))


def _patches() -> list[Patch]:
    import torch

    from graphgate_cpu.gpu import table
    from graphgate_cpu.gpu.operators import int8

    return [
        Rewrite(
            "sglang.srt.layers.quantization.marlin_utils_fp4:mxfp4_marlin_process_scales",
            "it lays out the scales by the size of bfloat16",
            "input_dtype.itemsize",
            2,
        ),
        Rewrite(
            "sglang.srt.layers.quantization.gptq.schemes.gptq_moe:GPTQMarlinMoEScheme.create_weights",
            "it serves these experts only in float16, where a twin has float32",
            "torch.half",
            torch.float32,
            until="0.5.23",
        ),
        Wrap(
            "sglang.kernels.ops.quantization.int8_kernel:per_token_quant_int8",
            "its rounding would hide faults in noise",
            int8.keeping_unrounded,
        ),
        Replace(
            "torch:_scaled_mm",
            "on a CPU it reads the rounded activations",
            table.operator("torch._scaled_mm"),
        ),
    ]


FEATURE = Feature(__name__, applies=_applies, devices=(CUDA,), patches=_patches)
