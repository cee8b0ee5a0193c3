"""The radix trees and a hybrid model's pools on real SGLang, and edits that only those can show."""

import pytest

import graphgate
from builds import Checkout

pytestmark = [pytest.mark.engine, pytest.mark.long]

SPLIT = "srt/mem_cache/unified_cache/components/base.py"
HEAD = "parent_cd.value = child_cd.value[:split_len].clone()"


def edited(folder, file, old, new):
    """Return a checkout of SGLang 1.0.1 with one edit that is not committed."""
    checkout = Checkout(folder / "sglang", "1.0.1")
    text = (checkout.package / file).read_text()
    assert text.count(old) == 1
    (checkout.package / file).write_text(text.replace(old, new))
    return checkout.path


@pytest.mark.parametrize(
    ("suite", "variant"),
    [
        ("cpu-gemma4", "small-windows"),
        ("cpu-gemma4", "python-windows"),
        ("cpu-qwen3-5", "python-states"),
        ("cpu-qwen3-5", "unified-states"),
        ("cpu-qwen3-5", "ngram"),
    ],
)
def test_a_healthy_variant_passes_with_its_proof(tmp_path, suite, variant):
    overrides = ["probes=[text, prefix, repeat]"]
    result = graphgate.run(suite, out=tmp_path, variants=[variant], overrides=overrides)
    assert result.verdict == "pass"


@pytest.mark.parametrize(
    ("new", "verdict"),
    [
        ("parent_cd.value = child_cd.value.narrow(0, 0, split_len).clone()", "pass"),
        ("parent_cd.value = child_cd.value[-split_len:].clone()", "fail"),
    ],
)
def test_an_edit_of_the_python_tree_is_judged(tmp_path, new, verdict):
    result = graphgate.run(
        "cpu-qwen3-vl",
        out=tmp_path / "run",
        variants=["python-tree"],
        overrides=["probes=[text, prefix]"],
        repo=edited(tmp_path, SPLIT, HEAD, new),
        against="main",
    )
    assert result.verdict == verdict


def test_a_state_that_is_restored_in_half_precision_fails(tmp_path):
    copy = "temporal[:, dst_indices] = temporal[:, src_indices]"
    checkout = edited(tmp_path, "srt/mem_cache/memory_pool.py", copy, f"{copy}.half().float()")
    result = graphgate.run(
        "cpu-qwen3-5",
        out=tmp_path / "run",
        variants=["eager"],
        overrides=["probes=[repeat]"],
        engine=str(checkout),
    )
    assert result.verdict == "fail"
