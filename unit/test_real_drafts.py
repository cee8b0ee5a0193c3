"""Twins with draft models on real SGLang, and edits to SGLang that only those can show."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

FEW_PROBES = ["probes=[text, long-answer]"]


def edited(folder, file, old, new):
    """Return a checkout of SGLang 0.5.23 in which the last `old` of a file is now `new`."""
    checkout = Checkout(folder / "sglang", "0.5.23")
    before, found, after = (checkout.package / file).read_text().rpartition(old)
    assert found
    (checkout.package / file).write_text(before + new + after)
    return checkout.path


@pytest.mark.parametrize(
    ("suite", "variant"),
    [
        ("cpu-llama", "eagle"),
        ("cpu-llama", "dflash"),
        ("cpu-qwen3-vl", "eagle3"),
        ("cpu-deepseek-v3", "nextn"),
    ],
)
def test_a_draft_model_changes_no_answer(tmp_path, suite, variant):
    result = graphgate.run(suite, out=tmp_path, variants=[variant], overrides=FEW_PROBES)
    assert result.verdict == "pass"
    assert result.variants[variant].features["draft_acceptance"].verdict == "pass"


def test_a_fault_in_the_draft_alone_fails_by_the_drafts_that_are_accepted(tmp_path):
    mapping = "topk_index = self.hot_token_id[topk_index]"
    repo = edited(tmp_path, "srt/speculative/eagle_worker_v2.py", mapping, "pass")
    options = {"variants": ["eagle3"], "overrides": FEW_PROBES, "repo": repo, "against": "main"}
    result = graphgate.run("cpu-qwen3-vl", out=tmp_path / "run", **options)
    assert result.verdict == "fail"
    assert "other_drafts" in [found.kind for found in result.variants["eagle3"].findings]
