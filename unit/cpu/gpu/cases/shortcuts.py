"""Each shortcut against the kernel that it stands for, on the launches that other cases make."""

from unittest import mock

import torch

from cpu.gpu.cases import lora
from cpu.gpu.tensors import IS_REAL, close, ints, randn


def launch_hyper_connections():
    from sglang.kernels.ops.layernorm import mhc

    rows = randn(5, 4 * 128)
    weights = (randn(24, 4 * 128) / 20, randn(3), randn(24))
    before, _, _ = mhc.hc_mix_stats_sinkhorn(rows, *weights, 4, 20, 1e-6, 1e-6)
    mhc.mhc_combine(rows, before, 4, rows.dtype)


def launch_experts_in_block_fp8():
    """Route three tokens to two experts each, of which the last is another rank's."""
    import triton.language as tl
    from sglang.kernels.ops.moe.fused_moe_triton_kernels import invoke_fused_moe_kernel

    routes = [0, 2, 5, *[6] * 13, 1, 4, *[6] * 14, 3, *[6] * 31]
    config = {"BLOCK_SIZE_M": 16, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 32, "GROUP_SIZE_M": 2}
    for is_weighted in (False, True):
        invoke_fused_moe_kernel(
            A=randn(3, 64).to(torch.float8_e4m3fn),
            B=randn(2, 96, 64).to(torch.float8_e4m3fn),
            bias=None,
            C=randn(6, 96),
            A_scale=randn(3, 2),
            B_scale=randn(2, 3, 2),
            B_zp=None,
            topk_weights=randn(3, 2),
            topk_ids=ints([[1, 0], [1, -1], [0, 1]]),
            sorted_token_ids=ints(routes),
            expert_ids=ints([1, 0, -1, 0]),
            num_tokens_post_padded=ints([48]),
            mul_routed_weight=is_weighted,
            top_k=2,
            config=config,
            compute_type=tl.float32,
            use_fp8_w8a8=True,
            use_int8_w8a8=False,
            use_int8_w8a16=False,
            use_int4_w4a16=False,
            per_channel_quant=False,
            block_shape=[32, 32],
        )


# Between them they must reach every shortcut.
LAUNCHING = [
    lora.case_each_row_gets_its_own_adapter,
    launch_hyper_connections,
    launch_experts_in_block_fp8,
]


def both_results(shortcut, launch, run_kernel):
    """Return each tensor as the shortcut and as the kernel leave it, unless the former declines."""
    tensors = [value for value in vars(launch).values() if torch.is_tensor(value)]
    before = [tensor.untyped_storage().clone() for tensor in tensors]
    is_done = shortcut(launch)
    by_the_shortcut = [tensor.clone() for tensor in tensors]
    for tensor, storage in zip(tensors, before, strict=True):
        tensor.untyped_storage().copy_(storage)
    run_kernel()
    if not is_done:
        return []
    return list(zip(by_the_shortcut, map(torch.clone, tensors), strict=True))


def case_each_shortcut_writes_what_its_kernel_does():
    if IS_REAL:
        return
    from graphgate_cpu.interpreter import shortcut_table

    results = {}

    def run_both(choice, launch, run_kernel):
        if choice.shortcut is None:
            run_kernel()
            return
        results.setdefault(choice.shortcut, [])
        results[choice.shortcut] += both_results(choice.shortcut, launch, run_kernel)

    with mock.patch.object(shortcut_table.Choice, "run", run_both):
        for case in LAUNCHING:
            case()
    for kernel, by_digest in shortcut_table.table().items():
        shortcuts = set(by_digest.values())
        assert any(map(results.get, shortcuts)), f"no case reaches a shortcut for {kernel}"
    for pairs in results.values():
        for by_the_shortcut, by_the_kernel in pairs:
            close(by_the_shortcut.double().nan_to_num(), by_the_kernel.double().nan_to_num())
