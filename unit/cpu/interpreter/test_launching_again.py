"""SGLang keeps what some launches return, and launches that in the kernel's place."""

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from graphgate_cpu.interpreter import launching  # noqa: E402


@triton.jit
def _add(target, number, CONSTANT: tl.constexpr):
    tl.store(target + tl.program_id(0), number + CONSTANT)


def test_a_compiled_kernel_takes_new_arguments_and_keeps_its_constants():
    compiled = launching.launch(_add, torch.zeros(1), 2.0, 10, grid=(1,), warmup=False)
    target = torch.zeros(2)
    compiled[2, 1, 1](target, 3.0, 20)
    assert target.tolist() == [13, 13]
