"""DeepSeek's sparse attention, in which an indexer chooses the rows that each query sees.

The unrounded values of packed rows follow them through SGLang's own Triton kernels. Each kernel
still runs, and its result gives way to those values only where it is what they round to.
"""

from graphgate.model.files import text_setting
from graphgate.twins.devices import CUDA
from graphgate_cpu.feature import Feature
from graphgate_cpu.patching.patches import Patch, Rewrite, Wrap

_OPS = "sglang.kernels.ops"
_POOLS = "sglang.srt.mem_cache.deepseek_v4_memory_pool"
_ROUNDING = "rounding to 4 or 8 bits would turn a difference in the last bit into drift"


def _patches() -> list[Patch]:
    import torch

    from graphgate_cpu.kernels import unrounding

    unpacking = f"{_OPS}.attention.dsv4.dequant_k_cache:dequantize_k_cache_paged_dsv4"
    truly_narrow = "a part of each packed row is bfloat16, which is float32 to the rest of SGLang"
    return [
        Rewrite(
            "sglang.srt.arg_groups.overrides:_check_dsa_backend_constraints",
            "the backend `triton` is refused on any GPU but AMD's, and its kernels run here too",
            "not hip and rocm_only",
            False,
        ),
        Rewrite(
            f"{_POOLS}:DeepSeekV4SingleKVPool.get_bytes_per_token",
            truly_narrow,
            "self.rope_storage_dtype.itemsize",
            2,
        ),
        Rewrite(unpacking, truly_narrow, "out.dtype == torch.bfloat16", True),
        Rewrite(unpacking, truly_narrow, "torch.bfloat16", torch.bfloat16),
        Wrap(unpacking, _ROUNDING, unrounding.of_unpacked_latents),
        Wrap(
            f"{_OPS}.kvcache.dsv4_fp4_index_k_cache:gather_fp4_index_k",
            _ROUNDING,
            unrounding.of_gathered_fp4_keys,
        ),
        Wrap(
            f"{_OPS}.quantization.fp4_indexer_quant:quantize_fp4_indexer_tensor",
            _ROUNDING,
            unrounding.of_packed_queries,
        ),
        Wrap(
            f"{_OPS}.attention.dsv4.fp4_rope_fake_quant:rope_tail_fake_quant_fp4",
            _ROUNDING,
            unrounding.of_rotated_vectors,
        ),
        Wrap(
            f"{_OPS}.kvcache.dsv4_fp4_index_k_cache:store_fp4_index_k_cache",
            _ROUNDING,
            unrounding.of_stored_fp4_keys,
        ),
        Wrap(
            f"{_OPS}.kvcache.dsa_index_k_cache:_get_k_and_s_triton",
            _ROUNDING,
            unrounding.of_gathered_fp8_keys,
        ),
    ]


FEATURE = Feature(
    __name__,
    applies=lambda launch: bool(text_setting(launch.config, "index_topk")),
    devices=(CUDA,),
    patches=_patches,
)
