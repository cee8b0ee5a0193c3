"""Twins in FP8 on real SGLang, healthy and with a line changed."""

import shutil

import pytest
import yaml

from graphgate.engine import builds

pytestmark = [pytest.mark.engine, pytest.mark.long]

# By the variant that each is for. No variant runs another's line.
FAULTS = {
    "triton": (
        "kernels/ops/gemm/fp8_kernel.py",
        "Bs_ptrs += scale_step_k * stride_Bs_k",
        "Bs_ptrs += scale_step_k * stride_Bs_n",
    ),
    "block": (
        "srt/layers/quantization/fp8.py",
        "layer.w2_weight_scale_inv if self.block_quant",
        "layer.w2_weight_scale_inv.mT if self.block_quant",
    ),
    "kv-cache": (
        "srt/layers/attention/flashattention_backend.py",
        "v_descale = layer.v_scale.expand(",
        "v_descale = layer.k_scale.expand(",
    ),
}


def verdicts(project, **options):
    dense = {"triton": {"model": "tiny-random-qwen3-in-block-fp8"}}
    spec = {"extends": "cpu-fp8", "probes": ["text"], "variants": dense}
    project.file.write_text(yaml.safe_dump(spec))
    result = project.run(variants=list(FAULTS), **options)
    return {name: result.variants[name].probes["text"].verdict for name in FAULTS}


def test_healthy_variants_pass(project):
    assert verdicts(project) == dict.fromkeys(FAULTS, "pass")


def test_each_planted_fault_fails(project):
    package = project.path / "edited/sglang"
    shutil.copytree(builds.resolve("sglang==1.0.1", None).package, package)
    for name, healthy, faulty in FAULTS.values():
        file = package / name
        file.write_text(file.read_text().replace(healthy, faulty))
    assert verdicts(project, engine=str(package)) == dict.fromkeys(FAULTS, "fail")
