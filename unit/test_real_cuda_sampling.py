"""The sampler, recurrent layers, drafts and LoRA as CUDA, and edits that only this mode shows."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

# Each has the suite, the variant and the probe that show it, and then the edit.
FAULTS = {
    "top_k is dropped in a batch with a min_p": (
        ("cpu-llama", "cuda", "traffic"),
        "srt/layers/sampler.py",
        "probs = top_k_renorm_prob(probs, sampling_info.top_ks)",
        "top_k_renorm_prob(probs, sampling_info.top_ks)",
    ),
    "the keys of a chunk do not fade": (
        ("cpu-qwen3-5", "cuda", "image"),
        "kernels/ops/attention/fla/wy_fast.py",
        "b_k * b_beta[:, None] * b_g[:, None]",
        "b_k * b_beta[:, None]",
    ),
    "the state after the first draft is kept": (
        ("cpu-qwen3-5", "cuda-nextn", "long-answer"),
        "kernels/ops/speculative/eagle.py",
        "tl.store(last_steps + row, idx - row * DRAFT_WIDTH, valid)",
        "tl.store(last_steps + row, idx - idx, valid)",
    ),
    "an adapter is not scaled": (
        ("cpu-lora", "cuda", "adapters"),
        "kernels/ops/lora/dense/chunked_sgmv_expand.py",
        "partial_sum *= scaling",
        "partial_sum *= 1.0",
    ),
}


def run(folder, where, **options):
    suite, variant, probe = where
    overrides = [f"probes=[{probe}]"]
    return graphgate.run(suite, out=folder, variants=[variant], overrides=overrides, **options)


@pytest.mark.parametrize("fault", FAULTS)
def test_unchanged_sglang_passes(tmp_path, fault):
    assert run(tmp_path, FAULTS[fault][0]).exit_code == 0


@pytest.mark.parametrize("fault", FAULTS)
def test_the_edit_fails(tmp_path, fault):
    where, file, old, new = FAULTS[fault]
    checkout = Checkout(tmp_path / "sglang", "1.0.1")
    checkout.edit(file, old, new)
    assert run(tmp_path / "run", where, engine=str(checkout.path)).verdict == "fail"
