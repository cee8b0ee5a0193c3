"""The GB300 suite itself, on real SGLang with its twin."""

import pytest

import graphgate
import sglang_versions
from support import shared

pytestmark = pytest.mark.engine


def test_the_gb300_suite_passes_with_proof_that_each_feature_ran(project):
    overrides = [
        "probes=[text, image, thinking]",
        "evals.*.examples=1",
        f"evals.gsm8k.data={shared('gsm8k/test.jsonl')}",
        f"evals.mmmu_pro.data={shared('mmmu-pro/standard-sample.parquet')}",
        "variants.replay-bcg.regressions=[]",  # registered/ runs them
    ]
    result = graphgate.run(
        sglang_versions.SUITE,
        twin=True,
        variants=["dp2-replay-bcg"],
        overrides=overrides,
        out=project.out,
    )
    assert result.verdict == "pass", result.reason
    assert result.twin_of == "deepseek-ai/DeepSeek-V4.1-Flash"
    assert list(result.variants) == ["tp4-ep4", "dp2-replay-bcg"]
    variant = result.variants["dp2-replay-bcg"]
    for proof in ("prefill_graph", "decode_graph", "engram-config", "draft_acceptance gsm8k"):
        assert variant.features[proof].verdict == "pass"
    assert variant.evals["mmmu_pro"].answered == 1
    assert variant.evals["mmmu_pro"].sampling["reasoning_effort"] == "high"
    assert variant.first("note").facts["accepted"] > 0


@pytest.mark.long
def test_its_probes_alone_fail_replay_bcg_on_the_release_with_the_image_bug(tmp_path):
    assert sglang_versions.live_faults(sglang_versions.REHEARSAL, "0.5.22", tmp_path / "run") == []
