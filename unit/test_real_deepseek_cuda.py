"""DeepSeek's sparse attention on SGLang's CUDA branches, and edits that only those can show."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

V41 = ("cpu-deepseek-v41-fp8", ["eager", "cuda"], "text")
DSA = ("cpu-sparse-attention", ["eager"], "long-prompt")
# Each has the suite, the variants and the probe that show it, and then the edit.
FAULTS = {
    "a query counts a pair that is not yet complete": (
        V41,
        "kernels/ops/attention/dsv4/metadata_kernel.py",
        "tl.maximum(length >> 1, 1)",
        "tl.maximum((length + 1) >> 1, 1)",
    ),
    "the indexer's keys are not rotated": (
        DSA,
        "srt/layers/attention/dsa/dsa_indexer.py",
        "q_rope, k_rope = self.rotary_emb(positions, q_rope, k_rope)",
        "q_rope, _ = self.rotary_emb(positions, q_rope, k_rope.clone())",
    ),
}


def run(folder, where, **options):
    suite, variants, probe = where
    overrides = [f"probes=[{probe}]"]
    return graphgate.run(suite, out=folder, variants=variants, overrides=overrides, **options)


@pytest.mark.parametrize("fault", FAULTS)
def test_unchanged_sglang_passes(tmp_path, fault):
    assert run(tmp_path, FAULTS[fault][0]).verdict == "pass"


@pytest.mark.parametrize("fault", FAULTS)
def test_the_edit_fails(tmp_path, fault):
    where, file, old, new = FAULTS[fault]
    checkout = Checkout(tmp_path / "sglang", "1.0.1")
    checkout.edit(file, old, new)
    assert run(tmp_path / "run", where, engine=str(checkout.path)).verdict == "fail"
