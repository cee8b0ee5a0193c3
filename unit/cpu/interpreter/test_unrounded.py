"""An FP8 activation keeps its float32 value on its way through kernels."""

import pytest

torch = pytest.importorskip("torch", reason="needs the extra `cpu`")
triton = pytest.importorskip("triton", reason="needs the extra `cpu`")
tl = pytest.importorskip("triton.language")
unrounded = pytest.importorskip("graphgate_cpu.kernels.unrounded")

VALUES = [1.03, -17.5, 0.3, 1000.0]
CLAMPED = torch.tensor([1.03, -17.5, 0.3, 448.0])


@triton.jit
def copy(source, target):
    tl.store(target + tl.arange(0, 4), tl.load(source + tl.arange(0, 4)))


@triton.jit
def quantise_to_bytes(source, target):
    values = tl.load(source + tl.program_id(0)).to(tl.float8e4nv).to(tl.uint8, bitcast=True)
    if tl.program_id(0) != 1:
        tl.store(target + tl.program_id(0), values)
    else:
        tl.store(target + 1, values)


@pytest.fixture
def quantised(launch):
    target = torch.empty(4, dtype=unrounded.FP8)
    launch(copy, (1,), torch.tensor(VALUES), target)
    return target


def test_the_bytes_are_rounded_as_on_a_gpu(quantised):
    assert quantised.float().tolist() == [1.0, -18.0, 0.3125, 448.0]


def test_the_next_kernel_reads_the_values_unrounded(launch, quantised):
    target = torch.empty(4)
    launch(copy, (1,), quantised, target)
    assert torch.equal(target, CLAMPED)


def test_the_values_are_kept_when_they_are_stored_as_bytes(launch):
    target = torch.empty(4, dtype=unrounded.FP8)
    launch(quantise_to_bytes, (4,), torch.tensor(VALUES), target.view(torch.uint8))
    assert torch.equal(unrounded.read(target), CLAMPED)


def test_the_values_go_along_with_a_copy_of_the_bytes(launch, quantised):
    target = torch.empty(4, dtype=unrounded.FP8)
    launch(copy, (1,), quantised.view(torch.uint8), target.view(torch.uint8))
    assert torch.equal(unrounded.read(target), CLAMPED)


def test_bytes_that_were_overwritten_count_as_they_are(launch, quantised):
    plain = torch.tensor([1.0, 2.0, 3.0, 4.0])
    launch(copy, (1,), plain.to(unrounded.FP8).view(torch.uint8), quantised.view(torch.uint8))
    assert torch.equal(unrounded.read(quantised), plain)
