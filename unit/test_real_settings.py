"""Generation settings on real SGLang, where drafts are verified, and a bug that dropped some."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

VERIFY = "srt/speculative/eagle_utils.py"
ONLY_TRAFFIC = ["probes=[traffic]"]


@pytest.mark.parametrize("variant", ["eager", "ngram"])
def test_a_healthy_server_is_seen_to_obey_every_setting(tmp_path, variant):
    result = graphgate.run("cpu-twin", out=tmp_path, variants=[variant], overrides=ONLY_TRAFFIC)
    assert result.variants[variant].probes["traffic"].verdict == "pass"


def test_verification_that_drops_the_penalties_fails(tmp_path):
    checkout = Checkout(tmp_path / "sglang", "0.5.23")
    file = checkout.package / VERIFY
    applies = "if sampling_info.acc_additive_penalties is not None:"
    file.write_text(file.read_text().replace(applies, "if False:"))
    result = graphgate.run(
        "cpu-twin",
        out=tmp_path / "out",
        variants=["ngram"],
        overrides=ONLY_TRAFFIC,
        engine=str(checkout.path),
    )
    findings = result.variants["ngram"].probes["traffic"].findings
    assert "penalty_ignored" in {found.kind for found in findings if found.verdict == "fail"}
