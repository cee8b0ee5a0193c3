"""A GPU's attention and graphs on real SGLang, and edits to it that only those can show."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

_ATTENTION = "srt/layers/attention"
# Each has the suite, the variant and the probe that show it, and then the edit.
FAULTS = {
    "M-RoPE is told that it is not interleaved": (
        ("cpu-qwen3-vl", "cuda", "image"),
        "srt/layers/rotary_embedding/mrope.py",
        "self.rotary_dim,\n            self.mrope_interleaved,",
        "self.rotary_dim,\n            self.mrope_interleaved_glm,",
    ),
    "a replay leaves out the newest key": (
        ("cpu-llama", "cuda-graphs", "text"),
        f"{_ATTENTION}/flashattention_backend.py",
        "            seq_len_delta,\n            self.page_size,",
        "            seq_len_delta - 1,\n            self.page_size,",
    ),
    "a cached prefix is masked as if it were new": (
        ("cpu-llama", "flashinfer", "traffic"),
        f"{_ATTENTION}/flashinfer_backend.py",
        "causal=False,",
        "causal=True,",
    ),
}


def run(folder, where, **options):
    suite, variant, probe = where
    overrides = [f"probes=[text, {probe}]" if probe != "text" else "probes=[text]"]
    return graphgate.run(suite, out=folder, variants=[variant], overrides=overrides, **options)


@pytest.mark.parametrize("fault", FAULTS)
def test_unchanged_sglang_passes(tmp_path, fault):
    assert run(tmp_path, FAULTS[fault][0]).verdict == "pass"


@pytest.mark.parametrize("fault", FAULTS)
def test_the_edit_fails(tmp_path, fault):
    where, file, old, new = FAULTS[fault]
    checkout = Checkout(tmp_path / "sglang", "1.0.1")
    checkout.edit(file, old, new)
    assert run(tmp_path / "run", where, engine=str(checkout.path)).verdict == "fail"
