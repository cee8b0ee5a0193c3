"""The small operators of a batch, against plain PyTorch."""

import torch

from cpu.gpu.tensors import close, ints, only_on, randn


def case_clamp_position():
    from sglang.kernels.ops.attention.clamp_position import clamp_position_cuda

    close(clamp_position_cuda(ints([0, 1, 7])), torch.tensor([0, 0, 6]))


@only_on("1.0.1")
def case_argmax():
    from sglang.kernels.ops.sampling.argmax_jit import argmax

    logits = randn(3, 4096, dtype=torch.float32)
    close(argmax(logits), logits.sort().indices[:, -1])


@only_on("1.0.1")
def case_small_field_copy():
    from sglang.kernels.ops.memory.small_field_copy import SmallFieldCopyPlan

    rows = randn(3, 8)
    numbers = ints([5, -6, 7])
    table = randn(3, 12)
    wide = ints([0] * 6, torch.int64)
    wanted = torch.cat([table[:, :2], rows, table[:, 10:]], dim=1)
    assert SmallFieldCopyPlan()([table[:, 2:10], wide[::2]], [rows, numbers])
    close(table, wanted)
    close(wide, torch.tensor([5, 0, -6, 0, 7, 0]))


@only_on("1.0.1")
def case_small_field_copy_in_a_graph():
    from sglang.kernels.ops.memory.small_field_copy import SmallFieldCopyPlan

    numbers = ints([1, 2, 3])
    copied = ints([0, 0])
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert SmallFieldCopyPlan()([copied], [(numbers * 2)[1:]])
    numbers += 10
    graph.replay()
    close(copied, torch.tensor([24, 26]))


@only_on("1.0.1")
def case_small_field_copy_declines_fields_that_overlap():
    from sglang.kernels.ops.memory.small_field_copy import SmallFieldCopyPlan

    numbers = ints([1, 2, 3, 4, 5, 6])
    assert not SmallFieldCopyPlan()([numbers[:2], numbers[2:4]], [numbers[4:], numbers[:2]])
    close(numbers, torch.arange(1, 7))
