"""Twins in AWQ, GPTQ, compressed-tensors and FP4 on real SGLang, healthy and with faults."""

import shutil

import pytest
import yaml

from graphgate.engine import builds
from support import ROOT

pytestmark = [pytest.mark.engine, pytest.mark.long]

# A file of SGLang, a text in it and what takes its place. Each harms only its own variant.
FAULTS = {
    "awq": ("layers/quantization/marlin_utils.py", "[:, undo_interleave].ravel()", ".ravel()"),
    "gptq-act-order": (
        "hardware_backend/gpu/quantization/gptq_kernels.py",
        "c.partition_weight_shape[0] != c.full_weight_shape[0]",
        "c.partition_weight_shape[1] != c.full_weight_shape[1]",
    ),
    "compressed-w8a8": (
        "layers/quantization/compressed_tensors/compressed_tensors.py",
        "if check_equal_or_regex_match(layer_name=layer_name, targets=[target])",
        "if layer_name == target",
    ),
}


def verdicts(project, suite, variants, **options):
    project.file.write_text(yaml.safe_dump({"extends": suite, "probes": ["text"]}))
    result = project.run(variants=list(variants), **options)
    return {name: result.variants[name].probes["text"].verdict for name in variants}


@pytest.mark.parametrize("suite", ["cpu-weight-formats", "cpu-fp4"])
def test_every_variant_passes(project, suite):
    variants = yaml.safe_load((ROOT / f"configs/suites/{suite}.yaml").read_text())["variants"]
    assert verdicts(project, suite, variants) == dict.fromkeys(variants, "pass")


def test_each_planted_fault_fails(project):
    package = project.path / "edited/sglang"
    shutil.copytree(builds.resolve("sglang==1.0.1", None).package, package)
    for name, old, new in FAULTS.values():
        file = package / "srt" / name
        file.write_text(file.read_text().replace(old, new, 1))
    outcomes = verdicts(project, "cpu-weight-formats", FAULTS, engine=str(package))
    assert outcomes == dict.fromkeys(FAULTS, "fail")
