"""Every change that a CPU server makes to SGLang and PyTorch, here and in the files that it names.

Each has its reason. Only GPU kernels, and checks for a GPU, are replaced. Whatever touches token
ids, images, masks, buckets, padding or scheduling must stay SGLang's own, or a test on this server
proves nothing.
"""

import torch

from graphgate_cpu import (
    ALWAYS,
    DECODER_REPLAY,
    DEEPSEEK,
    DP_ATTENTION,
    ENCODER_REPLAY,
    GRAPH,
    KV_TRANSFER,
    LORA,
    TAPS,
    adapters,
    family_patches,
    kernels,
    taps,
    triton_patches,
)
from graphgate_cpu.patching import Patch, by
from graphgate_cpu.recorder import RecordedGraph

_MODEL = "sglang.srt.models.deepseek_v4"
_BACKEND = "sglang.srt.layers.attention.deepseek_v4_backend"
_POOL = "sglang.srt.mem_cache.deepseek_v4_memory_pool"
_WINDOW = "sglang.srt.mem_cache.dsv41_request_window"
_GRAPH_SETUP = "sglang.srt.model_executor.model_runner_components.cuda_graph_setup"
_GROUPS = "sglang.srt.distributed.parallel_state"
_MHC = "sglang.kernels.ops.layernorm.mhc"
_MOE = "sglang.srt.layers.moe.fused_moe_native:moe_forward_native"
_PINNING = "pinning memory needs a GPU's driver"

_STATIC_MOE = Patch(
    _MOE,
    "the native MoE reads its routing on the host, which a graph cannot hold",
    by(kernels.all_experts),
)
_REPLAY_ALLOWED = Patch(
    "sglang.srt.arg_groups.deepseek_v4_hook:validate_deepseek_v41_features",
    "encoder replay, and decoder replay under DP attention, are refused off CUDA",
    adapters.as_on_cuda,
)

PATCHES = {
    ALWAYS: [
        Patch(
            "sglang.srt.managers.multimodal_processor:pkgutil",
            "only for speed: importing every model's processor is a third of the start-up",
            adapters.listing_only_ours,
        ),
        Patch(
            "multiprocessing:set_start_method",
            "a forked worker need not import SGLang again, and there is no CUDA to forbid it",
            adapters.forking,
        ),
        Patch(
            _MOE,
            "the native MoE knows nothing of experts on other ranks",
            adapters.with_remote_experts,
        ),
        Patch(
            "torch:Tensor.pin_memory",
            _PINNING,
            by(lambda tensor: tensor),
        ),
        *family_patches.PATCHES,
    ],
    TAPS: taps.PATCHES,
    KV_TRANSFER: [
        Patch("torch:empty", _PINNING, adapters.never_pinned),
        Patch("torch.cuda:Event", "the sender waits for an event on the GPU", by(torch.cpu.Event)),
        Patch(
            "torch.cuda:current_stream", "that event is on a stream", by(torch.cpu.current_stream)
        ),
    ],
    LORA: [Patch(f"torch:{name}", _PINNING, adapters.never_pinned) for name in ("tensor", "zeros")],
    GRAPH: [
        Patch("torch.cuda:CUDAGraph", "a CUDA graph needs a GPU", by(RecordedGraph)),
        Patch("torch:cpu", "the CPU has no memory pool for graphs", adapters.with_graph_pool),
        Patch(
            "torch:get_device_module",
            "with no device named, PyTorch's CUDA build answers `torch.cuda`, even without a GPU",
            adapters.cpu_by_default,
        ),
        Patch(
            "sglang.srt.layers.attention.attention_registry:ATTENTION_BACKENDS",
            "the name `torch_native` turns graphs off, though a breakable one leaves attention out",
            adapters.with_our_name,
        ),
        Patch(
            "sglang.srt.layers.radix_attention:RadixAttention",
            "up to 0.5.22, the operator at which a graph breaks is not registered for the CPU",
            adapters.callable_on_cpu("unified_attention_with_output"),
        ),
        Patch(
            f"{_GRAPH_SETUP}:capture_prefill_graph",
            "from 1.0.1, it hands a CPU to another graph runner than the one that a GPU gets",
            adapters.blind_to_the_cpu,
        ),
        _STATIC_MOE,
    ],
    **triton_patches.PATCHES,
    DEEPSEEK: [
        _STATIC_MOE,
        Patch(
            f"{_MODEL}:get_rope_wrapper",
            "it asserts on a CPU, and only an NPU reads its result",
            by(lambda **_: None),
        ),
        Patch(f"{_MODEL}:fused_rope_inplace", "it is a GPU kernel", by(kernels.rotate)),
        Patch(f"{_MHC}:hc_split_sinkhorn", "it is a GPU kernel", by(kernels.split_mixes)),
        Patch(
            f"{_MHC}:mhc_combine",
            "it is a GPU kernel",
            by(kernels.combine_streams),
            formerly=f"{_MHC}:hc_combine",
        ),
        Patch(
            f"{_MODEL}:deepseek_v4_attention_with_output",
            "the operator at which a graph breaks is not registered for the CPU",
            adapters.callable_on_cpu("deepseek_v4_attention_with_output"),
        ),
        Patch(
            f"{_MODEL}:MqaAttentionBase._kernel_num_heads",
            "under TP the attention kernel wants 64 heads, and its stand-in takes any number",
            by(lambda layer, _tokens: layer.n_local_heads),
        ),
        Patch(
            f"{_MODEL}:DeepseekV4ForCausalLM.load_weights",
            "two parts are bfloat16 whatever --dtype says, whose rounding would hide small drift",
            adapters.widening,
        ),
        Patch(
            f"{_BACKEND}:DeepseekV4AttnBackend",
            "it calls FlashMLA, a GPU kernel",
            adapters.with_attention_kernel,
        ),
        Patch(
            f"{_BACKEND}:_create_flashmla_metadata",
            "it schedules FlashMLA's work on a GPU",
            by(lambda: None),
        ),
        Patch(f"{_POOL}:fused_k_norm_rope_flashmla", "it is a GPU kernel", by(kernels.store_keys)),
        Patch(
            f"{_POOL}:DeepSeekV4SingleKVPool.create_buffer",
            "the kernels pack keys into 8 bits, and their stand-ins keep float32",
            by(adapters.float_buffer),
        ),
        Patch(
            "sglang.srt.model_executor.model_runner:adjust_config_with_unaligned_cpu_tp",
            "under TP it pads the heads for Intel's kernels, and this model allows one KV head",
            by(lambda model_config, _load_config, _ranks: model_config),
        ),
        Patch(
            "sglang.srt.model_executor.pool_configurator:"
            "DSV4PoolConfigurator._get_bytes_per_full_token",
            "with no compressor a token outside the window costs 0 bytes, and SGLang divides by it",
            lambda cost: lambda configurator: cost(configurator) or 1024,
        ),
        Patch(
            "sglang.srt.mem_cache.kv_cache_configurator:current_platform",
            "it refuses DeepSeek's KV pool to a platform that SGLang does not ship",
            adapters.as_if_shipped,
        ),
    ],
    DP_ATTENTION: [
        Patch(
            f"{_GROUPS}:reg_all_gather_into_tensor",
            "the collectives are not registered for the CPU",
            adapters.callable_on_cpu(
                "reg_all_gather_into_tensor", "reg_reduce_scatter_tensor", "inplace_all_reduce"
            ),
        ),
        Patch(
            f"{_GROUPS}:GroupCoordinator.reduce_scatterv",
            "it needs NCCL",
            by(kernels.reduce_scatter),
        ),
        Patch(
            "sglang.srt.layers.dp_attention:memcpy_func",
            "it is a GPU kernel",
            by(kernels.copy_span),
        ),
        Patch("torch:tensor", "pinning memory needs a GPU's driver", adapters.never_pinned),
        Patch(
            "sglang.srt.managers.data_parallel_controller:sock_recv",
            "up to 0.5.23 the controller spins while it waits, on a core that a rank needs",
            adapters.after_waiting,
        ),
    ],
    DECODER_REPLAY: [_REPLAY_ALLOWED],
    ENCODER_REPLAY: [
        _REPLAY_ALLOWED,
        Patch(
            "sglang.srt.managers.tokenizer_manager:TokenizerManager._validate_one_request",
            "under encoder replay, images are refused off CUDA",
            adapters.as_on_cuda,
        ),
        Patch(
            "sglang.srt.managers.schedule_batch:ScheduleBatch.prepare_for_extend",
            "the scheduler refuses them too",
            adapters.as_on_cuda,
        ),
        Patch(
            f"{_WINDOW}:RequestWindow.__init__",
            "from 1.0.1 a request's window has bytes of its own, and the stand-ins keep float32",
            adapters.with_float_window,
        ),
        Patch(f"{_WINDOW}:copy_packed_rows", "it is a GPU kernel", by(kernels.copy_rows)),
        Patch(f"{_WINDOW}:commit_packed_rows", "it is a GPU kernel", by(kernels.commit_rows)),
    ],
}
