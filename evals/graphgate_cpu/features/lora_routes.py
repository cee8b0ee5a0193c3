"""SGLang's `triton_v2` backend for LoRA, with its runner for a mixture of experts."""

import contextlib
from dataclasses import replace

from graphgate_cpu.feature import Feature
from graphgate_cpu.features._shared import GPU_KERNEL
from graphgate_cpu.patching.float32 import InFloat32
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite

_OPS = "sglang.kernels.ops"
_KERNELS = f"{_OPS}.lora"
_MOE = "sglang.srt.lora.moe"
_TRITON_MOE = "sglang.srt.layers.moe.moe_runner.triton_utils"
_GPU_ONLY = "it asks for a GPU"
_BFLOAT16 = "its buffers are of bfloat16, whose rounding would hide a fault"
_FIRST_RELEASE = "1.0.1"  # 0.5.23 has the backend, but its runner for experts still asks for a GPU
_HOPPER = (9, 0)  # whose plans it then follows


def _without_a_gpu() -> list[Patch]:
    geometry = f"{_KERNELS}.common.lora_b:slice_geometry"
    tables = f"{_KERNELS}.common.lora_b:_build_geometry"
    runner = f"{_MOE}.runner:MoeLoraRunner.from_layer"
    return [
        Rewrite(geometry, _GPU_ONLY, 'device.type != "cuda"', False),
        Rewrite(geometry, _GPU_ONLY, "device.index is None", False),
        Rewrite(tables, _GPU_ONLY, "torch.cuda.device(device)", contextlib.nullcontext()),
        Rewrite(tables, _GPU_ONLY, "torch.cuda.is_current_stream_capturing()", False),
        Rewrite(runner, _GPU_ONLY, 'weight_device.type != "cuda"', False),
        Rewrite(runner, _GPU_ONLY, "torch.cuda.get_device_capability(weight_device)", _HOPPER),
        Rewrite(
            f"{_TRITON_MOE}.fused_moe_triton_config:get_config_file_name",
            _GPU_ONLY,
            "get_device_name()",
            "cpu",
        ),
        InFloat32(f"{_MOE}.runner:MoeLoraRunner", _BFLOAT16),
        InFloat32(f"{_MOE}.families:family_of_layer", _BFLOAT16),
        InFloat32(f"{_MOE}.base_gemm_provider.base:MoeBaseProvider", _BFLOAT16),
    ]


def _stand_ins() -> list[Patch]:
    from graphgate_cpu.kernels import routed_lora, sorted_experts

    stand_ins = {
        f"{_KERNELS}.common.lora_a:grouped_lora_a": routed_lora.shrink,
        f"{_KERNELS}.common.lora_a:per_row_lora_a": routed_lora.shrink,
        f"{_KERNELS}.common.lora_b:grouped_lora_b": routed_lora.expand,
        f"{_KERNELS}.common.lora_b:per_row_lora_b": routed_lora.expand,
        f"{_KERNELS}.dense.embedding_lora_a:embedding_lora_a_tokens_fwd": routed_lora.embed,
        f"{_KERNELS}.moe.fused_act:fused_b_act": routed_lora.expand_and_activate,
        f"{_KERNELS}.moe.lora_b:invoke_down_b_into_base": routed_lora.expand_into_rows,
        f"{_KERNELS}.moe.activation_delta:act_delta": sorted_experts.activate,
        f"{_KERNELS}.moe.finalize:invoke_small_finalize": sorted_experts.sum_up,
        f"{_KERNELS}.moe.virtual_experts:_align_block_size_jit": sorted_experts.in_blocks,
        f"{_TRITON_MOE}.moe_align_block_size:moe_align_block_size": sorted_experts.in_blocks,
        f"{_OPS}.moe.fused_moe_triton_kernels:invoke_fused_moe_kernel": sorted_experts.multiply,
        f"{_OPS}.moe.ep_moe_kernels:post_reorder_deepgemm": sorted_experts.sum_up_many,
    }
    return [Replace(target, GPU_KERNEL, stand_in) for target, stand_in in stand_ins.items()]


def _patches() -> list[Patch]:
    patches = [*_without_a_gpu(), *_stand_ins()]
    return [replace(patch, since=_FIRST_RELEASE) for patch in patches]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.settings.text("lora-backend") == "triton_v2",
    patches=_patches,
)
