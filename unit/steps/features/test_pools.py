"""The proofs of which radix tree ran, and of eviction from a pool of windows or of states."""

import pytest

from graphgate.engine import metrics
from steps.features.test_proofs import judge

EVICTED = {"side_pool_size": 16, "cached_before_flood": 256, "cached_after_flood": 0}


@pytest.mark.parametrize(
    ("evidence", "expected", "says"),
    [
        (EVICTED, "pass", "256 tokens of a prompt were cached, and 0"),
        (EVICTED | {"side_pool_size": 0}, "error", "has no state pool"),
        (EVICTED | {"cached_before_flood": 0}, "error", "never hit the cache"),
        (EVICTED | {"cached_after_flood": None}, "error", "too large a state pool"),
        (EVICTED | {"cached_after_flood": 256}, "error", "still had a prompt cached"),
    ],
)
def test_a_side_pool_must_be_hit_and_then_lose_the_prompt(tmp_path, evidence, expected, says):
    check = judge(tmp_path, {"evicts_from": "state"}, evidence).features["evicts_from"]
    assert check.verdict == expected
    assert says in check.model_dump_json()


@pytest.mark.parametrize(
    ("cores", "expected"),
    [(["python"], "pass"), (["rust"], "error"), (["python", "rust"], "error"), ([], "error")],
)
def test_every_rank_must_log_the_expected_tree(tmp_path, cores, expected):
    variant = judge(tmp_path, {"tree_core": "python"}, {"tree_cores": cores})
    assert variant.features["tree_core"].verdict == expected


def test_a_pools_size_is_the_sum_of_its_parts():
    page = """sglang:swa_available_tokens{tp_rank="0"} 800.0
sglang:swa_evictable_tokens{tp_rank="0"} 200.0
sglang:swa_used_tokens{tp_rank="0"} 24.0
sglang:swa_token_usage{tp_rank="0"} 1.0
"""
    assert metrics.parse(page).pools == {"full": 0, "window": 1024, "state": 0}
