"""What SGLang asks FlashInfer in order to choose a kernel for attention, or to size its scratch."""

from graphgate_cpu.gpu.table import stands_in


@stands_in("flashinfer._grouped_size_compiled_for_decode_kernels")
def has_decode_kernel(num_qo_heads: int, num_kv_heads: int) -> bool:
    """Say no, so that SGLang decodes on tensor cores, which take any number of heads."""
    return False


@stands_in("flashinfer.get_trtllm_gen_multi_ctas_kv_counter_bytes")
def counter_bytes(batch_size: int, num_qo_heads: int, sm_count: int) -> int:
    return 4 * max(batch_size * num_qo_heads, sm_count)
