"""Edits inside real SGLang's Triton kernels."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

FILE = "kernels/ops/attention/decode_attention.py"
RESCALE = "acc *= re_scale\n"


@pytest.mark.parametrize(
    ("edit", "verdict"), [("acc = re_scale * acc\n", "pass"), ("acc *= 1.0\n", "fail")]
)
def test_an_edit_to_the_decode_kernel_gets_its_verdict(tmp_path, edit, verdict):
    checkout = Checkout(tmp_path / "sglang", "1.0.1")
    source = (checkout.package / FILE).read_text()
    assert RESCALE in source
    (checkout.package / FILE).write_text(source.replace(RESCALE, edit, 1))
    result = graphgate.run(
        "cpu-qwen3-vl",
        out=tmp_path / "run",
        variants=["cuda-triton"],
        overrides=["probes=[text]"],
        repo=checkout.path,
        against="main",
    )
    assert result.verdict == verdict
