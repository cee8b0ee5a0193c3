"""Worse than the baseline fails, with or without a threshold."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphgate import InputError, verdict
from graphgate.stats import loss
from graphgate.store.answers import Answer
from made_runs import answers, judged, make, reference
from support import scripted


def outcome(result, name="v"):
    scored = result.variants[name].evals["e"]
    return scored.verdict, [found.kind for found in scored.findings if found.verdict != "note"]


@pytest.mark.parametrize(
    ("right", "options", "expected"),
    [
        (153, {}, ("fail", ["threshold_held", "worse"])),  # 90.0% to 76.5%, over a threshold of 75%
        (153, {"threshold": None}, ("fail", ["worse"])),
        (153, {"gated": {"margin": 0.15}}, ("pass", ["threshold_held", "no_worse"])),
        (153, {"gated": {"margin": None}}, ("pass", ["threshold_held"])),
        (172, {"threshold": None}, ("warn", ["looks_worse"])),
        (178, {"threshold": None}, ("pass", ["no_worse"])),
        (200, {"threshold": None}, ("pass", ["no_worse"])),
    ],
)
def test_against_a_baseline_with_180_of_200(tmp_path, right, options, expected):
    sides = {"base": answers(180, 200), "v": answers(right, 200)}
    assert outcome(judged(tmp_path, sides, **options)) == expected


def test_a_pass_says_what_it_would_have_seen(tmp_path):
    sides = dict.fromkeys(["base", "v"], answers(180, 200))
    scored = judged(tmp_path, sides, threshold=None).variants["v"].evals["e"]
    assert scored.visible_loss == 0.078
    assert scored.reason == "a loss of 7.8 points against base would show 95% of the time"


@pytest.mark.parametrize(
    ("right", "total", "threshold", "expected"),
    [
        (12, 12, None, "error"),
        (0, 200, None, "error"),
        (12, 12, 0.75, "pass"),
        (40, 40, None, "pass"),
    ],
)
def test_too_few_questions_need_a_threshold(tmp_path, right, total, threshold, expected):
    sides = dict.fromkeys(["base", "v"], answers(right, total))
    assert judged(tmp_path, sides, threshold=threshold).verdict == expected


@pytest.mark.parametrize("name", ["base", "v"])
def test_no_threshold_and_nothing_to_compare_with_is_no_verdict(tmp_path, name):
    assert judged(tmp_path, {name: answers(200, 200)}, threshold=None).verdict == "error"


@pytest.mark.parametrize(
    ("right", "margin", "expected"), [(1000, 0.01, "pass"), (960, 0.01, "fail"), (880, 0.2, "pass")]
)
def test_against_a_reference(tmp_path, right, margin, expected):
    options = {"threshold": None, "reference": reference(1000, 1000), "gated": {"margin": margin}}
    assert judged(tmp_path, {"v": answers(right, 1000)}, **options).verdict == expected


@pytest.mark.parametrize(("kept", "expected"), [(198, "pass"), (160, "error"), (0, "error")])
def test_answers_that_the_baseline_lacks_count_against_a_pass(tmp_path, kept, expected):
    sides = {"base": answers(200, 200)[:kept], "v": answers(max(kept, 160), 200)}
    assert judged(tmp_path, sides, fast=True).verdict == expected


def test_a_baseline_that_crashed_leaves_the_others_their_thresholds(tmp_path):
    failed = [Answer(id=f"q{n}", error="HTTP 500") for n in range(20)]
    result = judged(tmp_path, {"base": failed, "v": answers(16)})
    assert (result.verdict, outcome(result)[0]) == ("error", "warn")


def test_borrowed_answers_are_not_lost_with_their_file(tmp_path):
    lender = make(tmp_path / "lender", {"base": answers(180, 200)})
    folder = make(tmp_path / "v", {"v": answers(153, 200)})
    lender.copy_to(folder.borrowed, ["base"])
    folder.save_manifest(folder.manifest().model_copy(update={"borrowed": True}))
    assert verdict.judge(folder).verdict == "fail"
    for path in [path for path in folder.borrowed.path.rglob("*") if path.is_file()]:
        whole = path.read_bytes()
        path.unlink()
        assert verdict.judge(folder).verdict != "pass", path
        path.write_bytes(whole)


@given(st.lists(st.floats(-1, 1), min_size=1, max_size=30), st.floats(0, 1), st.integers(0, 29))
def test_a_greater_loss_is_never_less_significant(losses, more, index):
    before = np.array(losses) / 10 + 0.05
    after = before.copy()
    after[index % len(after)] += more * 0.8
    assert loss.p_value(after, 0.01) <= loss.p_value(before, 0.01) * (1 + 1e-9)


@pytest.mark.parametrize(("count", "flips"), [(40, 0), (200, 0.14), (1730, 0.006)])
def test_the_stated_loss_is_seen_and_one_within_the_margin_is_not(count, flips):
    rng = np.random.default_rng(0)

    def fail_rate(size):
        shares = [size + flips / 2, flips / 2, 1 - size - flips]
        draws = rng.choice([1.0, -1, 0], (2000, count), p=shares)
        return np.mean([loss.p_value(draw, 0.01) <= 0.01 for draw in draws])

    healthy = (np.arange(count) < count * flips / 2).astype(float)
    assert 0.93 < fail_rate(loss.visible(healthy, 0.01, 0.01)) < 0.99
    assert fail_rate(0.01) <= 0.015


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({}, "nothing to compare it with"),
        ({"margin": "off", "variants": {"a": {}, "b": {}}}, "its comparison is off"),
        ({"margin": 1}, "write 1% for points"),
    ],
)
def test_an_eval_that_nothing_would_gate_is_refused(project, keys, says):
    project.suite(evals={"gsm8k": project.math(threshold=None)}, **keys)
    with pytest.raises(InputError, match=says):
        project.run()


@pytest.mark.slow
def test_from_end_to_end_and_judged_again_under_another_margin(project):
    variants = {"base": scripted(right=180), "v": scripted(right=153)}
    evals = {"gsm8k": project.math(200, 0.75)}
    done = project.cli("run", project.suite(variants, evals=evals), "--out", project.out)
    assert (done.returncode, "GSM8K: 76.5% against 90.0%" in done.stdout) == (1, True)
    project.suite(variants, evals=evals, margin="off")
    assert (project.run(resume=True).verdict, len(project.events("launch"))) == ("pass", 2)


@pytest.mark.slow
@pytest.mark.parametrize(("right", "expected"), [(200, "pass"), (170, "fail")])
def test_fast_does_not_stop_at_the_threshold_while_the_comparison_is_open(project, right, expected):
    variants = {"base": scripted(hang=[199]), "v": scripted(right=right, hang=[199])}
    project.suite(variants, evals={"gsm8k": project.math(200, 0.5, concurrency=4)})
    assert project.run(fast=True).verdict == expected


def test_two_sides_that_know_nothing_show_nothing(tmp_path):
    sides = dict.fromkeys(["base", "v"], answers(0, 200))
    result = judged(tmp_path, sides, threshold=None, gated={"known_answers": False})
    assert outcome(result) == ("error", ["too_few_to_compare"])


def test_a_baseline_that_nothing_is_compared_with_has_no_gate(tmp_path):
    folder = make(tmp_path, {"base": answers(0), "v": answers(20)}, threshold=None)
    manifest = folder.manifest()
    apart = manifest.settings.evals["e"].model_copy(update={"margin": None, "threshold": 0.5})
    manifest.settings.variants["v"].evals = {"e": apart}
    variants = verdict.judge(folder, manifest).variants
    assert variants["base"].verdict == "error"
    assert variants["v"].verdict == "pass"
