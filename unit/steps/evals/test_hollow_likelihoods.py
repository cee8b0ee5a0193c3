"""Likelihoods that can be computed, but that say nothing about the model's answers."""

import pytest

from support import scripted

pytestmark = pytest.mark.slow

COUNT = 200
EVEN, SKEWED = "ABCD", "AAABAACAAD"  # answer keys, which repeat


def suite(project, base, variant, key=EVEN, limits=None, **keys):
    """Both servers know the key, unless their scripts give other `letters`."""
    rows = []
    for number in range(COUNT):
        row = {"question": f"Question {number}: which is it?", "options": ["w", "x", "y", "z"]}
        rows.append(row | {"answer": key[number % len(key)]})
    quick = {
        "benchmark": "mmlu_pro",
        "scoring": "likelihood",
        "data": project.rows("q.jsonl", rows),
    }
    knows = {"letters": key}
    variants = {"base": scripted(**knows | base), "v": scripted(**knows | variant)}
    return project.suite(variants, evals={"quick": quick | (limits or {})}, **keys)


@pytest.mark.parametrize("key", [EVEN, SKEWED])
def test_a_model_that_knows_the_answers_passes(project, key):
    suite(project, {}, {}, key)
    assert project.run().verdict == "pass"


@pytest.mark.parametrize(
    ("of_base", "of_variant"),
    [(0, COUNT), (COUNT, COUNT), (0, COUNT * 2 // 5)],
    ids=["the variant", "both sides", "40% of the variant's"],
)
def test_replies_of_exclamation_marks_do_not_pass(project, of_base, of_variant):
    """At each step the letters have 3% between them, in the proportions of a healthy reply."""
    suite(project, {"babbles": of_base}, {"babbles": of_variant})
    result = project.run()
    assert result.verdict != "pass"
    assert result.variants["v"].verdict != "pass"


def test_replies_with_no_top_logprobs_are_not_measured(project):
    """Scored by the greedy token alone, this loss of 6 points would be a gain of 6."""
    suite(project, {"sure": 0.94}, {"sure": 0.88, "no_top": True})
    assert project.run().verdict == "error"
    quick = project.result()["variants"]["v"]["evals"]["quick"]
    assert quick["verdict"] == "error"
    assert quick["mean_likelihood"] is None


@pytest.mark.parametrize("key", [EVEN, SKEWED])
def test_two_sides_that_always_say_a_do_not_pass(project, key):
    always_a = {"letters": "A", "sure": 0.99}
    suite(project, always_a, always_a, key)
    assert project.run().verdict != "pass"


@pytest.mark.parametrize("key", [EVEN, SKEWED])
def test_a_server_that_always_says_a_makes_no_reference(project, key):
    file = suite(project, {"letters": "A", "sure": 0.99}, {}, key)
    assert project.cli("record", file, "--to", "ref.json").returncode == 3
    assert not (project.path / "ref.json").exists()


def test_random_weights_may_always_say_a(project):
    always_a = {"letters": "A", "sure": 0.99}
    suite(project, always_a, always_a, known_answers=False)
    assert project.run().verdict == "pass"


def test_max_truncated_is_ignored(project):
    """A healthy reply uses up its five tokens, so the server calls it cut off."""
    wordy = {"lead": ["The", " answer", " is", ":"]}
    suite(project, wordy, wordy, limits={"max_truncated": 0.05})
    assert project.run().verdict == "pass"
