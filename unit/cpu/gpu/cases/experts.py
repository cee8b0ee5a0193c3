"""The fused MoE's activation and its sum, against their formulas."""

from cpu.gpu.tensors import close, ints, randn


def case_the_rows_of_remote_experts_are_not_gated():
    from sglang.kernels.ops.activation.activation import silu_and_mul

    rows = randn(6, 256)
    gated = randn(6, 128)
    wanted = (rows[:, :128].float().sigmoid() * rows[:, :128] * rows[:, 128:]).to(gated.dtype)
    wanted[2:4] = gated[2:4]
    silu_and_mul(rows, gated, expert_ids=ints([3, -1, 0]), expert_step=2)
    close(gated, wanted)


def case_moe_sum_reduce():
    from sgl_kernel import moe_sum_reduce

    outputs = randn(5, 3, 128)
    total = randn(5, 128)
    moe_sum_reduce(outputs, total, 2.5)
    close(total, 2.5 * (outputs[:, 0].float() + outputs[:, 1] + outputs[:, 2]))
