"""Block pointers, which SGLang 0.5.23 uses and Triton no longer has."""

import pytest

torch = pytest.importorskip("torch")
triton = pytest.importorskip("triton")

import triton.language as tl  # noqa: E402

from graphgate_cpu.interpreter import block_pointers, launching  # noqa: E402


@triton.jit
def _transpose(source, target, rows, columns):
    start = tl.program_id(0) * 2
    read = tl.make_block_ptr(source, (rows, columns), (4, 1), (start, 0), (2, 4), (1, 0))
    written = tl.make_block_ptr(target, (4, rows), (4, 1), (0, start), (4, 2), (1, 0))
    block = tl.trans(tl.load(read, boundary_check=(0, 1)))
    tl.store(written, block.to(written.dtype.element_ty), boundary_check=(1,))


def test_a_block_reads_zeros_and_writes_nothing_outside_its_array(monkeypatch):
    for name in ("make_block_ptr", "load", "store"):
        monkeypatch.setattr(tl, name, getattr(tl, name))
    block_pointers.install()
    source = torch.arange(1.0, 17).view(4, 4)
    target = torch.full((4, 4), -1.0)
    launching.launch(_transpose, source, target, 3, 3, grid=(2,), warmup=False)
    assert target.tolist() == [[1, 5, 9, -1], [2, 6, 10, -1], [3, 7, 11, -1], [0, 0, 0, -1]]
