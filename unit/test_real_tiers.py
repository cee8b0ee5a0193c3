"""Eviction and HiCache on real SGLang, healthy and with planted faults."""

import pytest

from test_real_twins import planted, suite

pytestmark = [pytest.mark.engine, pytest.mark.long]


@pytest.mark.parametrize("engine", [None, "sglang==0.5.23"])
def test_hicache_passes_with_proof_and_its_planted_faults_fail(project, engine):
    faults = {name: planted(name, "hicache") for name in ("storage-key", "no-wait")}
    suite(project, probes=["text", "tiers"], variants=faults)
    variants = project.run(variants=["small-pool", "hicache", *faults], engine=engine).variants
    assert variants["small-pool"].probes["tiers"].verdict == "pass"
    assert variants["hicache"].probes["tiers"].verdict == "pass"
    assert variants["hicache"].verdict == "pass"
    assert "cache_leak" in [
        found.kind for found in variants["storage-key"].probes["tiers"].findings
    ]
    assert variants["storage-key"].verdict == "fail"
    assert variants["no-wait"].probes["tiers"].verdict == "fail"
