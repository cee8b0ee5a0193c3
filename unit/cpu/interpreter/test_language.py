"""The interpreter gives what a kernel should, and what compiled Triton does."""

import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("triton")

from cpu.interpreter.samples import SAMPLES  # noqa: E402

each_sample = pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.__name__)


def compiled(kernel, grid, *args, **kwargs):
    kernel[grid](*args, **kwargs)


def assert_close(got, wanted):
    torch.testing.assert_close(got.cpu().double(), wanted.cpu().double(), atol=1e-5, rtol=1e-5)


@each_sample
def test_a_kernel_gives_what_pytorch_does(sample, launch):
    assert_close(*sample(launch, "cpu"))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
@each_sample
def test_a_kernel_gives_what_it_does_on_a_gpu(sample, launch):
    on_the_cpu, _ = sample(launch, "cpu")
    on_the_gpu, _ = sample(compiled, "cuda")
    assert_close(on_the_cpu, on_the_gpu)
