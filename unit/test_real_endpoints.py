"""The `endpoints` probe on real SGLang, healthy and with edits to its entrypoints."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

OPTIONS = {"variants": ["eager"], "overrides": ["probes=[endpoints]"]}
# Each is a file, its old and new text, and the request that shows the edit.
EDITS = [
    (
        "anthropic/serving.py",
        'request_data["stop"] = anthropic_request.stop_sequences',
        "pass",
        "a stop string through /v1/messages",
    ),
    (
        "openai/usage_processor.py",
        "total_tokens=prompt_tokens + completion_tokens",
        "total_tokens=prompt_tokens",
        "plain text",
    ),
]


def test_all_of_a_healthy_servers_interfaces_agree(tmp_path):
    result = graphgate.run("cpu-qwen3-vl", out=tmp_path, engine="sglang==0.5.23", **OPTIONS)
    assert result.verdict == "pass"
    assert result.variants["eager"].probes["endpoints"].verdict == "pass"
    assert "lora_path" in result.fields_never_sent
    assert "parallel_tool_calls" not in result.fields_never_sent


def test_edits_to_the_entrypoints_fail(tmp_path):
    checkout = Checkout(tmp_path / "sglang", "0.5.23")
    for name, old, new, _ in EDITS:
        file = checkout.package / "srt/entrypoints" / name
        file.write_text(file.read_text().replace(old, new))
    out = tmp_path / "run"
    result = graphgate.run("cpu-qwen3-vl", out=out, repo=checkout.path, against="main", **OPTIONS)
    findings = result.variants["eager"].probes["endpoints"].findings
    failed = {finding.facts["case"] for finding in findings if finding.verdict == "fail"}
    assert failed >= {case for *_, case in EDITS}
