"""Likelihoods that can be computed, but that say nothing about the model's answers."""

import math

import pytest

from graphgate.engine.replies import Reply
from graphgate.questions.columns import Question
from graphgate.steps.evals.likelihood import ByLikelihood
from graphgate.store.answers import Answer
from made_runs import judged
from support import scripted

COUNT = 200
EVEN = "ABCD"  # an answer key, which repeats
SKEWED = "AAABAACAAD"
EACH_KEY = pytest.mark.parametrize("key", [EVEN, SKEWED])
ALWAYS_A = {"letters": "A", "sure": 0.99}
WORDY = {"lead": [*"abcdef"]}


def reply(number, letters, sure=0.8, lead=("Answer", ":"), babbles=0, lists="all"):
    """Make a reply of at most five tokens, whose letter has the probability `sure`.

    To the first `babbles` questions it says "!!!!!", while the letters have 3% between them.
    The server `lists` all candidates, only the chosen token, or no log-probabilities.
    """
    letter = letters[number % len(letters)]
    chances = {f" {letter}": sure, " B" if letter == "C" else " C": 1 - sure}
    positions = [*({token: 1} for token in lead), chances][:5]
    if number < babbles:
        faint = {token: 0.03 * chance for token, chance in chances.items()}
        positions = [{"!": 0.97} | faint] * 5
    steps = []
    for candidates in positions:
        chosen = max(candidates, key=candidates.get)
        listed = candidates if lists == "all" else [chosen]
        steps.append((chosen, {token: math.log(candidates[token]) for token in listed}))
    return Reply(
        text="".join(chosen for chosen, _ in steps),
        reasoning=None,
        finish_reason="length" if len(steps) == 5 else "stop",
        prompt_tokens=9,
        completion_tokens=len(steps),
        steps=[] if lists == "none" else steps,
        lists_candidates=lists == "all",
    )


def run(tmp_path, base, variant, key=EVEN, count=COUNT, known=True, gated=None, **settings):
    """Score and judge two servers. Both know the key, unless they are given other `letters`."""
    sides = {}
    for name, habits in (("base", base), ("v", variant)):
        sides[name] = []
        for number in range(count):
            said = reply(number, **{"letters": key} | habits)
            question = Question(f"q{number}", "", key[number % len(key)], options=4)
            answer = Answer(id=question.id, text=said.text, finish_reason=said.finish_reason)
            sides[name].append(ByLikelihood().mark(answer, said, question, known))
    gated = {"scoring": "likelihood", "known_answers": known} | (gated or {})
    return judged(tmp_path, sides, threshold=None, gated=gated, **settings)


@EACH_KEY
def test_a_model_that_knows_the_answers_passes(tmp_path, key):
    assert run(tmp_path, {}, {}, key).verdict == "pass"


@pytest.mark.parametrize(
    ("of_base", "of_variant"),
    [(0, COUNT), (COUNT, COUNT), (0, COUNT * 2 // 5)],
    ids=["the variant", "both sides", "40% of the variant's"],
)
def test_replies_of_exclamation_marks_do_not_pass(tmp_path, of_base, of_variant):
    result = run(tmp_path, {"babbles": of_base}, {"babbles": of_variant})
    assert result.verdict != "pass"
    assert result.variants["v"].verdict != "pass"


def test_replies_with_no_top_logprobs_are_not_measured(tmp_path):
    """Scored by the greedy token alone, this loss of 6 points would be a gain of 6."""
    result = run(tmp_path, {"sure": 0.94}, {"sure": 0.88, "lists": "the chosen"})
    scored = result.variants["v"].evals["e"]
    assert result.verdict == "error"
    assert scored.verdict == "error"
    assert scored.mean_likelihood is None


@EACH_KEY
def test_two_sides_that_always_say_a_do_not_pass(tmp_path, key):
    result = run(tmp_path, ALWAYS_A, ALWAYS_A, key)
    assert result.verdict == "error"
    assert result.variants["base"].lead("error").kind == "at_chance"


def test_random_weights_may_always_say_a(tmp_path):
    assert run(tmp_path, ALWAYS_A, ALWAYS_A, known=False).verdict == "pass"


def test_max_truncated_is_ignored(tmp_path):
    """A healthy reply uses up its five tokens, so the server calls it cut off."""
    uses_all = {"lead": ["The", " answer", " is", ":"]}
    scored = run(tmp_path, uses_all, uses_all).variants["v"].evals["e"]
    assert scored.truncated == COUNT
    assert scored.verdict == "pass"


@pytest.mark.parametrize(
    ("base", "variant", "verdict", "says"),
    [
        ({}, {"lead": ["<think>", *"abcdef"]}, "error", "cut off while it was thinking"),
        ({}, {"lead": ["<think>", "</think>"]}, "pass", "every gate held"),
        ({}, {"lists": "none"}, "error", "no usable log-probabilities"),
        (WORDY, WORDY, "error", "with a letter"),
        ({}, WORDY, "fail", "points less likely"),
    ],
)
def test_replies_that_cannot_be_scored(tmp_path, base, variant, verdict, says):
    result = run(tmp_path, base, variant, count=40)
    assert result.verdict == verdict
    assert says in result.reason


@pytest.mark.parametrize(("sure", "verdict"), [(0.8, "pass"), (0.99, "fail")])
def test_with_random_weights_any_divergence_fails(tmp_path, sure, verdict):
    result = run(tmp_path, {}, {"sure": sure}, count=8, known=False, drift_tolerance=0.02)
    assert result.verdict == verdict


def test_random_weights_that_never_offer_a_letter_show_nothing(tmp_path):
    result = run(tmp_path, WORDY, WORDY, count=5, known=False)
    assert result.variants["v"].lead("error").kind == "no_letters"


def served(project, base, variant, **keys):
    """Write a suite for two scripted servers, with 40 questions whose answer is B."""
    quick = project.choice(40, None) | {"benchmark": "mmmu_pro", "scoring": "likelihood"}
    variants = {"base": scripted(**base), "v": scripted(**variant)}
    return project.suite(variants, evals={"quick": quick | keys})


@pytest.mark.slow
def test_a_server_that_lists_no_candidates_is_not_measured(project):
    served(project, {"sure": 0.94}, {"sure": 0.88, "no_top": True})
    assert project.run().variants["v"].lead("error").kind == "unscored_no_logprobs"


@pytest.mark.slow
def test_a_server_that_always_says_a_makes_no_reference(project):
    file = served(project, ALWAYS_A, {})
    done = project.cli("record", file, "--to", "ref.json")
    assert done.returncode == 3
    assert "than guessing" in done.stdout + done.stderr
    assert not (project.path / "ref.json").exists()
