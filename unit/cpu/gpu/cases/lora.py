"""The kernels of `csgmv` as SGLang launches them, against products of matrices."""

import os
from types import SimpleNamespace

import torch

from cpu.gpu.tensors import IS_REAL, close, ints, randn

RANKS = [16, 0, 8]
SLOT_OF_ROW = [2, 0, 1, 0, 2]
OFFSETS = [0, 96, 128]
# That cache needs a patch which only a server gets.
os.environ["SGLANG_USE_CUSTOM_TRITON_KERNEL_CACHE"] = "0"


def batch():
    return SimpleNamespace(
        use_cuda_graph=False,
        bs=3,
        num_segments=3,
        max_len=16,
        seg_indptr=ints([0, 2, 3, 5]),
        weight_indices=ints([0, 1, 2]),
        lora_ranks=ints(RANKS),
        scalings=torch.tensor([0.5, 1, 2], device="cuda"),
        permutation=ints([1, 3, 2, 0, 4]),
    )


def case_each_row_gets_its_own_adapter():
    from sglang.kernels.ops.lora.dense import chunked_sgmv_expand, chunked_sgmv_shrink

    rows = randn(5, 64)
    down = randn(3, 32, 64) / 8
    up = randn(3, 128, 16) / 4
    base = randn(5, 128)
    wanted = base.clone()
    for row, slot in enumerate(SLOT_OF_ROW):
        rank = RANKS[slot]
        for part in range(2):
            columns = slice(*OFFSETS[part : part + 2])
            delta = up[slot, columns, :rank] @ down[slot, part * rank : (part + 1) * rank]
            wanted[row, columns] += batch().scalings[slot] * (delta @ rows[row])
    shrunk = chunked_sgmv_shrink.chunked_sgmv_lora_shrink_forward(rows, down, batch(), 2)
    expand = chunked_sgmv_expand.chunked_sgmv_lora_expand_forward
    for on_the_host in (None, torch.tensor(OFFSETS)):
        close(expand(shrunk, up, batch(), ints(OFFSETS), 96, base.clone(), on_the_host), wanted)


def case_both_kernels_have_their_shortcuts():
    if IS_REAL:
        return
    from sglang.kernels.ops.lora.dense.chunked_sgmv_expand import _chunked_lora_expand_kernel
    from sglang.kernels.ops.lora.dense.chunked_sgmv_shrink import _chunked_lora_shrink_kernel

    from graphgate_cpu.interpreter import digests, shortcut_table

    for kernel in (_chunked_lora_shrink_kernel, _chunked_lora_expand_kernel):
        function = digests.python_function(kernel)
        assert shortcut_table.find(function), digests.of(function)
