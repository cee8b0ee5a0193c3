"""Each shortcut against the kernel that it stands for, on the launches that other cases make."""

from unittest import mock

import torch

from cpu.gpu.cases import lora
from cpu.gpu.tensors import IS_REAL, close

LAUNCHING = [lora.case_each_row_gets_its_own_adapter]  # between them they must reach every shortcut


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
            close(by_the_shortcut.nan_to_num(), by_the_kernel.nan_to_num())
