"""DeepSeek-V4.1's layers, its attention backend and its KV pool."""

from typing import Any

from graphgate_cpu.feature import Feature
from graphgate_cpu.features import compressed_attention, cuda_layers, graph, static_moe, twin
from graphgate_cpu.features._shared import GPU_KERNEL, NO_GRAPHS, Function
from graphgate_cpu.patching.patches import (
    Add,
    Patch,
    Provide,
    RegisterOnCpu,
    Replace,
    Rewrite,
    Uses,
    Wrap,
)

_MODEL = "sglang.srt.models.deepseek_v4"
_BACKEND = "sglang.srt.layers.attention.deepseek_v4_backend"
_DSV4_KERNELS = "sglang.kernels.ops.attention.dsv4"
_MHC = "sglang.kernels.ops.layernorm.mhc"
_FLASH_MLA = "it calls FlashMLA, a GPU kernel"
_ROUNDING = "two parts are bfloat16 whatever --dtype says, whose rounding would hide small drift"


def _widening(load: Function) -> Function:
    """Once the weights are loaded, give the parts that are always bfloat16 the model's type."""

    def load_and_widen(model: Any, *args: Any, **kwargs: Any) -> None:
        from sglang.srt.layers.engram import EngramEmbedding
        from sglang.srt.models.deepseek_v4 import MQALayer

        load(model, *args, **kwargs)
        dtype = model.lm_head.weight.dtype
        for module in model.modules():
            if isinstance(module, MQALayer):
                module.wo_a.to(dtype)
            elif isinstance(module, EngramEmbedding):
                module.register_forward_hook(lambda _module, _inputs, rows: rows.to(dtype))

    return load_and_widen


def _of_the_model() -> list[Patch]:
    from graphgate_cpu.kernels import deepseek_v4 as kernels

    return [
        Rewrite(
            f"{_MODEL}:MQALayer.__init__",
            "its rotary embedding asserts on a CPU, and only an NPU reads it",
            "get_rope_wrapper",
            lambda **_: None,
        ),
        Replace(
            f"{_DSV4_KERNELS}.norm_rope:fused_rope_inplace",
            GPU_KERNEL,
            kernels.rotate,
            formerly=f"{_DSV4_KERNELS}.elementwise:fused_rope_inplace",
        ),
        Replace(f"{_MHC}:hc_split_sinkhorn", GPU_KERNEL, kernels.split_mixes),
        Replace(
            f"{_MHC}:mhc_combine",
            GPU_KERNEL,
            kernels.combine_streams,
            formerly=f"{_MHC}:hc_combine",
        ),
        RegisterOnCpu(
            f"{_MODEL}:deepseek_v4_attention_with_output",
            "the operator at which a graph breaks is not registered for the CPU",
        ),
        Wrap(f"{_MODEL}:DeepseekV4ForCausalLM.load_weights", _ROUNDING, _widening),
        Uses("sglang.srt.layers.engram:EngramEmbedding", _ROUNDING),
        Replace(
            "sglang.srt.configs.update_config:adjust_config_with_unaligned_cpu_tp",
            "under TP it pads the heads for Intel's kernels, and this model allows one KV head",
            lambda model_config, load_config, tp_size: model_config,
        ),
    ]


def _of_attention() -> list[Patch]:
    from graphgate_cpu.kernels.sparse_attention import attend

    backend = f"{_BACKEND}:DeepseekV4AttnBackend"
    return [
        # 0.5.22 imports the kernel where it calls it. Later releases bind it, but only on CUDA.
        Provide("sgl_kernel.flash_mla:flash_mla_with_kvcache", _FLASH_MLA, attend, until="0.5.22"),
        Add(f"{backend}._flash_mla_with_kvcache", _FLASH_MLA, staticmethod(attend), since="0.5.23"),
        Add(f"{backend}._swa_interleaved", _FLASH_MLA, False, since="0.5.23"),
        Replace(
            f"{_BACKEND}:_create_flashmla_metadata",
            "it schedules FlashMLA's work on a GPU",
            lambda: None,
        ),
        Replace(
            f"{_MODEL}:MqaAttentionBase._kernel_num_heads",
            "under TP the attention kernel wants 64 heads, and its stand-in takes any number",
            lambda layer, num_tokens: layer.n_local_heads,
        ),
    ]


def _of_the_kv_pool() -> list[Patch]:
    from graphgate_cpu.kernels import deepseek_v4 as kernels

    return [
        Replace(
            f"{_DSV4_KERNELS}.norm_rope:fused_k_norm_rope_flashmla",
            GPU_KERNEL,
            kernels.store_keys,
            formerly=f"{_DSV4_KERNELS}.elementwise:fused_k_norm_rope_flashmla",
        ),
        Replace(
            "sglang.srt.mem_cache.deepseek_v4_memory_pool:DeepSeekV4SingleKVPool.create_buffer",
            "the kernels pack keys into 8 bits, and their stand-ins keep float32",
            kernels.float_buffer,
        ),
        Replace(f"{_DSV4_KERNELS}.attn:fused_store_cache", GPU_KERNEL, kernels.store_rows),
        Replace(
            "sglang.srt.platforms.interface:reject_out_of_tree_path",
            "it refuses DeepSeek's KV pool to a platform that SGLang does not ship",
            lambda platform, *, subsystem: None,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: launch.config.get("model_type") == "deepseek_v41",
    requires=(compressed_attention.FEATURE, cuda_layers.FEATURE, static_moe.FEATURE),
    builds_on=(twin.FEATURE, graph.FEATURE),
    flags={
        # Each running request has a window's worth of the KV pool set aside.
        "max-running-requests": "16",
        # It is served as the real model is: with its own attention backend, pool and image path.
        "attention-backend": "dsv4",
        "enable-multimodal": False,
        **NO_GRAPHS,
    },
    # SGLang's own switches from a GPU kernel to PyTorch, or to the one kernel that has a stand-in.
    env={
        "SGLANG_OPT_USE_TILELANG_MHC_PRE": "0",
        "SGLANG_OPT_USE_TILELANG_MHC_POST": "0",
        "SGLANG_OPT_FP8_WO_A_GEMM": "0",
        "SGLANG_OPT_FLASHMLA_SPARSE_PREFILL": "0",
    },
    patches=lambda: _of_the_model() + _of_attention() + _of_the_kv_pool(),
)
