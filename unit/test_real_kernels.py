"""Edits inside real SGLang's Triton kernels, with no suite named."""

import pytest

import graphgate
from builds import Checkout

pytestmark = pytest.mark.engine

M_ROPE = "kernels/ops/attention/rotary_triton.py"
DECODE = "kernels/ops/attention/decode_attention.py"


def result_of(tmp_path, file, old, new, probe):
    checkout = Checkout(tmp_path / "sglang", "1.0.1")
    checkout.edit(file, old, new)
    overrides = [f"probes=[{probe}]"]
    return graphgate.run(
        out=tmp_path / "run", overrides=overrides, repo=checkout.path, against="main"
    )


def test_a_kernel_that_reads_height_for_width_fails_on_images(tmp_path):
    result = result_of(tmp_path, M_ROPE, "2 * positions_stride", "1 * positions_stride", "image")
    assert result.verdict == "fail"
    assert "answers image prompts unlike" in result.reason
    assert result.change[M_ROPE].ran == 1


@pytest.mark.long
@pytest.mark.parametrize(
    ("edit", "verdict"), [("acc = re_scale * acc\n", "pass"), ("acc *= 1.0\n", "fail")]
)
def test_an_edit_to_the_decode_kernel_gets_its_verdict(tmp_path, edit, verdict):
    result = result_of(tmp_path, DECODE, "acc *= re_scale\n", edit, "chunk-edge")
    assert result.verdict == verdict
