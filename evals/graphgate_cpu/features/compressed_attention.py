"""DeepSeek-V4.1's compressor and indexer.

SGLang's own PyTorch pools pairs of tokens, scores a prefill, and picks the blocks and the rows.
"""

from graphgate_cpu.feature import Feature, only_if_required
from graphgate_cpu.features._shared import GPU_KERNEL
from graphgate_cpu.patching.patches import Patch, Replace, Rewrite

_MODULES = "sglang.srt.layers.attention.dsv4.dsv41_sparse"
_INDEX_POOL = "sglang.srt.mem_cache.deepseek_v4_memory_pool:DeepSeekV4IndexerPool"
_DSV4_KERNELS = "sglang.kernels.ops.attention.dsv4"
_GRAPH_VARIANTS = "sglang.srt.layers.attention.graph_variants:create_dsv41_candidate_graph_variants"
_BLACKWELL = (10, 3)


def _without_rounding() -> list[Patch]:
    import torch

    patches: list[Patch] = []
    for method in (
        "DeepseekV41Compressor.__init__",
        "DeepseekV41Compressor.finish",
        "DeepseekV41Indexer.__init__",
    ):
        reason = "it is bfloat16 whatever --dtype says, whose rounding would hide small drift"
        patches.append(Rewrite(f"{_MODULES}:{method}", reason, "torch.bfloat16", torch.float32))
    for function in ("fake_quant_fp4", "fake_quant_compressed_kv"):
        patches.append(
            Replace(
                f"sglang.kernels.ops.quantization.fp4_fake_quant:{function}",
                "rounding to FP4 would turn a difference in the last bit into drift",
                lambda x: x,
                formerly=f"{_DSV4_KERNELS}.torch_quant:{function}",
            )
        )
    return patches


def _of_the_indexer() -> list[Patch]:
    from graphgate_cpu.kernels import indexer

    packing = "the kernels pack index keys into FP4, and their stand-ins keep float32"
    return [
        Replace(f"{_INDEX_POOL}.index_k_with_scale_buffer_dtype", packing, indexer.CELL),
        Replace(f"{_INDEX_POOL}.get_index_k_dequant", packing, indexer.read_keys),
        Replace(
            "sglang.kernels.ops.kvcache.dsv4_fp4_index_k_cache:store_fp4_index_k_cache",
            GPU_KERNEL,
            indexer.store_keys,
            formerly=f"{_DSV4_KERNELS}.fp4_indexer:store_fp4_index_k_cache",
        ),
        Replace(
            f"{_DSV4_KERNELS}.fp4_indexer:fp4_index_logits_decode",
            GPU_KERNEL,
            indexer.decode_scores,
        ),
    ]


def _for_speed() -> list[Patch]:
    from graphgate_cpu.kernels import indexer

    return [
        Replace(
            f"{_DSV4_KERNELS}.index_score_reduce:reduce_head_scores",
            "it is a GPU kernel, whose PyTorch takes an eighth of a long prefill",
            indexer.reduce_heads,
            since="1.0.1",
            only_for_speed=True,
        ),
        Replace(
            "sglang.srt.layers.attention.dsv4.v41_indexer.scoring:_TORCH_SCORE_BUDGET_BYTES",
            "a prefill is scored in pieces of a gigabyte, and a CPU is faster within its cache",
            1 << 20,
            only_for_speed=True,
        ),
    ]


def _of_the_decode_graph() -> list[Patch]:
    reason = "only Blackwell has graphs for short requests, which leave parts of the indexer out"
    return [
        Rewrite(_GRAPH_VARIANTS, reason, "model_runner.device", "cuda"),
        Rewrite(_GRAPH_VARIANTS, reason, "torch.cuda.get_device_capability", lambda _: _BLACKWELL),
    ]


FEATURE = Feature(
    __name__,
    applies=only_if_required,
    # SGLang's own switches, without which it plans the work of two GPU kernels.
    env={"SGLANG_FP8_PAGED_MQA_LOGITS_TORCH": "1", "SGLANG_OPT_USE_TOPK_V2": "0"},
    patches=lambda: _without_rounding() + _of_the_indexer() + _for_speed() + _of_the_decode_graph(),
)
