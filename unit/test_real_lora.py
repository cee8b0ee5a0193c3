"""A twin's LoRA adapters on real SGLang, healthy and with faults."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

ONLY_ADAPTERS = "probes=[adapters]"
PLAIN_SCALE = "self.config.lora_alpha / self.config.r\n"
RIGHT_SCALE = "config.lora_alpha / config.r ** (0.5 if config.hf_config['use_rslora'] else 1)\n"


def edit(checkout, file, old, new):
    text = (checkout.package / file).read_text()
    assert old in text
    (checkout.package / file).write_text(text.replace(old, new, 1))


def kinds(result, variant):
    return [finding.kind for finding in result.variants[variant].probes["adapters"].findings]


@pytest.mark.parametrize(
    ("suite", "variant"),
    [("cpu-qwen3-vl", "lora"), ("cpu-lora", "graphs"), ("cpu-lora-experts", "routed")],
)
def test_adapters_answer_as_merged_weights_do(tmp_path, suite, variant):
    result = graphgate.run(suite, out=tmp_path, variants=[variant], overrides=[ONLY_ADAPTERS])
    assert result.verdict == "pass"
    assert result.variants[variant].features["adapter"].verdict == "pass"


def test_rslora_fails_against_the_oracle_without_its_gap(tmp_path):
    overrides = [ONLY_ADAPTERS, "known_gaps=[]"]
    result = graphgate.run("cpu-lora", out=tmp_path, overrides=overrides)
    assert result.verdict == "fail"
    assert "drift" in kinds(result, "graphs")


def test_the_gap_does_not_excuse_taking_the_fix_of_rslora_out(tmp_path):
    checkout = Checkout(tmp_path / "sglang", "0.5.23")
    edit(checkout, "srt/lora/lora.py", PLAIN_SCALE, RIGHT_SCALE)
    checkout.git("commit", "-qam", "Mend rsLoRA")
    edit(checkout, "srt/lora/lora.py", RIGHT_SCALE, PLAIN_SCALE)
    options = {"overrides": [ONLY_ADAPTERS], "repo": checkout.path, "against": "main"}
    result = graphgate.run("cpu-lora", out=tmp_path / "run", **options)
    findings = result.variants["graphs"].probes["adapters"].findings
    assert result.verdict == "fail"
    assert {finding.side for finding in findings if finding.verdict == "fail"} == {"build"}


def test_a_batch_that_gets_its_first_adapter_fails_with_no_oracle(tmp_path):
    checkout = Checkout(tmp_path / "sglang", "0.5.23")
    slot = "weight_indices[i] = self.memory_pool.get_buffer_id({})"
    first = slot.format("forward_batch.lora_ids[0]")
    edit(checkout, "srt/lora/lora_manager.py", slot.format("uid"), first)
    overrides = [ONLY_ADAPTERS, "oracle=null", "known_gaps=[]"]
    options = {"overrides": overrides, "engine": str(checkout.path)}
    result = graphgate.run("cpu-lora", out=tmp_path / "run", **options)
    assert result.verdict == "fail"
    assert "wrong_adapter" in kinds(result, "graphs")
