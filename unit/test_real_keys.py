"""The `keys` probe on real SGLang, of whose cache keys each has lost a part."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

# By the request that shows it: a file, and its old and new text.
EDITS = {
    "a large video that differs only in one pixel": (
        "multimodal/cache/digest.py",
        "_blake3(memoryview(raw))",
        "_blake3(raw[:: 1 + 4 * (raw.size // 65536)].tobytes())",
    ),
    "an image beside a video that differs only in its shape": (
        "managers/req_types.py",
        "metadata=self.model_specific_data,",
        "metadata=None,",
    ),
    "a large image that differs only in one pixel": (
        "multimodal/cache/identity.py",
        "MediaSnapshot(payload, _digest_bytes(payload),",
        "MediaSnapshot(payload, _digest_bytes(payload[:2048] + payload[-2048:]),",
    ),
    "a prompt with an extra key too": (
        "managers/scheduler.py",
        "extra_key=recv_req.extra_key,",
        "extra_key=None,",
    ),
    "a grammar that differs only in its kind": (
        "constrained/base_grammar_backend.py",
        "value = self.cache.get(key)",
        "key = next((k for k in self.cache if k[1] == key[1]), key); value = self.cache.get(key)",
    ),
    "a conversation that differs only in a role": (
        "entrypoints/openai/serving_chat.py",
        "),\n                        messages,\n",
        "), [message | {'role': None} for message in messages],\n",
    ),
}
VARIANT = "video-settings"  # it has the cache of prepared images


def test_each_lost_part_of_a_key_fails_on_its_own_request(tmp_path):
    checkout = Checkout(tmp_path / "sglang", "1.0.1")
    for file, old, new in EDITS.values():
        checkout.edit(f"srt/{file}", old, new)
    result = graphgate.run(
        "cpu-qwen3-vl",
        out=tmp_path / "run",
        repo=checkout.path,
        against="main",
        variants=[VARIANT],
        overrides=["probes=[keys]", "oracle=null"],
    )
    findings = result.variants[VARIANT].probes["keys"].findings
    failed = {finding.request.case for finding in findings if finding.verdict == "fail"}
    assert failed >= EDITS.keys()
    assert "a conversation" not in failed
