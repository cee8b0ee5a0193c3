"""How a reply ends, its text and its counts of tokens, beside each kind of side."""

import pytest

from made_runs import as_oracle, judged, probe, reference

END = ("<end>", {"<end>": -0.2, "the": -1.5})
MORE = ("and", {"and": -0.2, "the": -1.5})


def replies(*more_steps, text_end="", **fields):
    """Each says its word and the token that ends a reply, as SGLang lists them."""
    made = probe("text", finish_reason="stop", completion_tokens=2, cap=16)
    changed = []
    for reply in made:
        update = {"steps": [*reply.steps, END, *more_steps], "text": reply.text + text_end}
        changed.append(reply.model_copy(update=update | fields))
    return changed


def with_another_choice():
    changed = replies()
    for reply in changed:
        reply.steps[1] = ("the", END[1])
    return changed


FAULTS = {
    "never stops": (
        replies(MORE, MORE, finish_reason="length", completion_tokens=4),
        "other_ending",
    ),
    "another reason": (replies(finish_reason="length"), "other_ending"),
    "miscounts its output": (replies(completion_tokens=3), "other_ending"),
    "keeps the end token in its text": (replies(text_end=" <end>"), "other_text"),
    "adds a space": (replies(text_end=" "), "other_text"),
    "passes over its likeliest token": (with_another_choice(), "not_greedy"),
}


def beside(tmp_path, side, ours, theirs, **options):
    if side == "baseline":
        result = judged(tmp_path, {"base": theirs, "v": ours}, **options)
    elif side == "reference":
        result = judged(tmp_path, {"v": ours}, reference=reference(probes=theirs), **options)
    else:
        result = judged(tmp_path, {"base": ours}, other_build={"base": theirs}, **options)
    return list(result.variants.values())[-1]


EACH_SIDE = pytest.mark.parametrize("side", ["baseline", "reference", "build"])


@EACH_SIDE
@pytest.mark.parametrize(("ours", "kind"), FAULTS.values(), ids=FAULTS)
def test_a_reply_with_no_drift_may_still_be_wrong(tmp_path, side, ours, kind):
    variant = beside(tmp_path, side, ours, replies())
    assert variant.verdict == "fail"
    assert variant.lead("fail").kind == kind


@EACH_SIDE
def test_the_same_replies_pass(tmp_path, side):
    assert beside(tmp_path, side, replies(), replies()).verdict == "pass"


def test_drift_that_only_warns_does_not_excuse_a_reply_that_never_stops(tmp_path):
    never_stops = FAULTS["never stops"][0]
    variant = beside(tmp_path, "baseline", never_stops, replies(), drift_tolerance="warn")
    assert variant.verdict == "fail"
    assert "`length` after 4 tokens, and the other gives `stop` after 2" in variant.reason


@EACH_SIDE
def test_nothing_is_compared_after_a_near_tie(tmp_path, side):
    top = {"<end>": -0.7, "and": -0.71}
    theirs = replies()
    ours = replies(MORE, finish_reason="length", completion_tokens=3, text_end=" and and")
    for one, other in zip(ours, theirs, strict=True):
        one.steps[1] = ("and", top)
        other.steps[1] = ("<end>", top)
    assert beside(tmp_path, side, ours, theirs).verdict == "pass"


@pytest.mark.parametrize(("chance_of_ending", "verdict"), [(-0.8, "pass"), (-5, "fail")])
def test_a_server_that_does_not_list_its_end_token_may_tie_on_it(
    tmp_path, chance_of_ending, verdict
):
    theirs = probe("text", finish_reason="stop")
    ours = probe("text", finish_reason="stop")
    for reply in ours:
        reply.steps = [*reply.steps, (".", {".": -0.7, "<end>": chance_of_ending})]
        reply.text += "."
    assert beside(tmp_path, "baseline", ours, theirs).verdict == verdict


def test_replies_with_different_caps_may_end_differently(tmp_path):
    ours = replies(MORE, finish_reason="length", completion_tokens=3, cap=3)
    assert beside(tmp_path, "baseline", ours, replies()).verdict == "pass"


@pytest.mark.parametrize(
    ("side", "is_twin", "verdict"),
    [("build", False, "fail"), ("baseline", True, "fail"), ("baseline", False, "pass")],
)
def test_prompt_tokens_must_match_unless_flags_may_change_them(tmp_path, side, is_twin, verdict):
    ours = replies(prompt_tokens=81)
    assert beside(tmp_path, side, ours, replies(), known_answers=not is_twin).verdict == verdict


def test_the_oracle_shows_a_baseline_that_never_stops(tmp_path):
    oracle = as_oracle(replies())
    assert judged(tmp_path, {"base": replies()}, oracle=oracle).verdict == "pass"
    result = judged(tmp_path, {"base": FAULTS["never stops"][0]}, oracle=oracle)
    assert result.variants["base"].lead("fail").kind == "other_ending"
