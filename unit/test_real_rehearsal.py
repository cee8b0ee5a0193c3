"""The GB300 suite itself, on real SGLang with its twin."""

import pytest

import graphgate
import sglang_versions
from support import ROOT, shared

pytestmark = pytest.mark.engine

AS_CUDA = "trtllm-replay-bcg"
NO_REGRESSIONS = "variants.replay-bcg.regressions=[]"  # registered/ runs them
# Four ranks would cost twice as much as the variant that is compared with them.
BASELINE_ON_ONE_RANK = [
    "variants.tp4-ep4.args.tp-size=1",
    "variants.tp4-ep4.args.ep-size=1",
    "variants.tp4-ep4.expect.settings.tp-size=1",
    "variants.tp4-ep4.expect.settings.ep-size=1",
]


def rehearse(project, variant, overrides, **options):
    """Rehearse one variant of the suite beside its baseline."""
    return graphgate.run(
        sglang_versions.SUITE,
        twin=True,
        variants=[variant],
        overrides=[NO_REGRESSIONS, *overrides],
        out=project.out,
        **options,
    )


def test_the_gb300_suite_passes_with_proof_that_each_feature_ran(project):
    overrides = [
        *BASELINE_ON_ONE_RANK,
        "probes=[text, image, thinking]",
        "evals.*.examples=1",
        f"evals.gsm8k.data={shared('gsm8k/test.jsonl')}",
        f"evals.mmmu_pro.data={shared('mmmu-pro/standard-sample.parquet')}",
    ]
    result = rehearse(project, "dp2-replay-bcg", overrides)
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
def test_its_trtllm_variant_passes_in_fp8_as_cuda_against_four_plain_ranks(project):
    result = rehearse(project, AS_CUDA, ["probes=[text, image]"], evals=["none"])
    assert result.verdict == "pass", result.reason
    assert result.model == "tiny-random-deepseek-v41-in-deepseek-fp8"
    variant = result.variants[AS_CUDA]
    assert variant.args["device"] == "cuda"
    for proof in ("prefill_graph", "decode_graph", "draft_acceptance", "dsv4-attn-backend"):
        assert variant.features[proof].verdict == "pass"


@pytest.mark.long
def test_a_fault_that_only_the_trtllm_backend_has_fails_that_variant(project):
    overrides = [
        *BASELINE_ON_ONE_RANK,
        "probes=[text]",
        f"variants.{AS_CUDA}.env.PYTHONPATH={ROOT / 'unit/planted'}",
        f"variants.{AS_CUDA}.env.GRAPHGATE_FAULT=trtllm-cache",
    ]
    result = rehearse(project, AS_CUDA, overrides, evals=["none"])
    assert result.variants["tp4-ep4"].verdict == "pass"
    assert result.variants[AS_CUDA].probes["text"].verdict == "fail"


@pytest.mark.long
def test_its_probes_alone_fail_replay_bcg_on_the_release_with_the_image_bug(tmp_path):
    assert sglang_versions.live_faults(sglang_versions.REHEARSAL, "0.5.22", tmp_path / "run") == []
