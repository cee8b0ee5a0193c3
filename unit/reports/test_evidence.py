"""What a verdict leads with, and how far a pass says that it reaches."""

import html
import re

import pytest

from browser import opened
from graphgate.reports import markdown, terminal, write_reports
from made_runs import answers, judged, likelihoods, make, probe, reference

NAMES = ["image", "colours", "jpeg", "prefix", "repeat", "window"]
MARGIN_OFF = {"margin": None}


def probes(drift=0.0):
    return probe("text") + [reply for name in NAMES for reply in probe(name, drift=drift)]


def test_the_harm_comes_first_and_each_cause_once(tmp_path, capsys):
    broken = probes(2.0) + answers(131, 200)
    variants = {"base": probes() + answers(160, 200), "a": broken, "b": broken}
    result = judged(tmp_path, variants, threshold=0.5)
    assert result.reason.startswith("a answers e worse than base. e: 65.5% against 80.0%")
    assert "6 of 7 probes fail: image, colours, jpeg, prefix, and 2 more." in result.reason
    terminal.show(result)
    shown = capsys.readouterr().out
    assert shown.count("log-probabilities drift") == 1
    assert "b fails in the same way as a. e: 65.5% against 80.0%" in shown
    details = markdown.summary(result).partition("<details>")[2]
    assert details.count("log-probabilities drift") == 2  # once for each variant


def test_a_fault_that_the_change_brought_goes_before_one_of_mains(tmp_path, capsys):
    main = {"base": probes(), "a": probes(2.0), "b": probes()}
    terminal.show(judged(tmp_path, main | {"b": probes(2.0)}, other_build=main))
    shown = capsys.readouterr().out
    assert "in the same way" not in shown
    assert "The change brought this" in shown.rpartition("FAIL")[2]


def test_one_request_that_fails_alone_is_not_hidden_by_the_median(tmp_path):
    variants = {"base": probe("image"), "v": probe("image", drift=[5] + [0] * 7)}
    assert (
        "On one of 8 requests, its log-probabilities drift 5.00"
        in judged(tmp_path, variants).reason
    )


def test_a_pass_names_a_loss_that_nothing_gates(tmp_path):
    variants = {"base": answers(160, 200), "v": answers(80, 200)}
    result = judged(tmp_path, variants, threshold=0, gated={"margin": None})
    assert "40.0 points worse than base on e" in result.reason


def test_a_pass_says_what_it_could_have_missed(tmp_path):
    records = probes() + answers(160, 200)
    result = judged(tmp_path, {"base": records, "v": records}, threshold=None)
    points = 100 * result.variants["v"].evals["e"].visible_loss
    assert (
        f"Against base, it could have missed a loss of under {points:.1f} points on e."
        in result.reason
    )
    assert "The probes allow a drift of 0.60 nats from base." in result.reason
    alone = judged(tmp_path, {"base": records}).reason
    assert "Only a score under 75% on e would have failed." in alone
    assert "could not fail on drift" in alone


def test_a_pass_names_its_warnings(tmp_path):
    result = judged(tmp_path, {"base": probes(), "v": probes(2.0)}, drift_tolerance="warn")
    assert result.reason.endswith("Warning: v answers image unlike base.")
    assert "could not fail on drift" in result.reason


@pytest.mark.slow
def test_the_same_words_are_shown_with_their_probabilities(tmp_path):
    write_reports(folder := make(tmp_path, {"base": probe("image"), "v": probe("image", drift=2)}))
    with opened(folder.path / "report.html", width=375) as page:
        assert "The words are the same" in page.inner_text(".example")
        assert page.locator(".chances tr").last.inner_text().split() == ["the", "3.02%", "22.3%"]
        assert page.evaluate("() => document.documentElement.scrollWidth") == 375


def test_a_loss_that_the_reference_shows_is_told_with_the_reference_s_figures(tmp_path):
    variants = {"base": answers(50, 100), "v": answers(10, 100)}
    result = judged(tmp_path, variants, reference=reference(60, 100), fast=True, gated=MARGIN_OFF)
    told = result.variants["v"].reason
    assert told.startswith("v answers e worse than the reference. e: 10.0% against 60.0%")


def test_images_that_drift_6_nats_fail_though_their_text_drifts_too(tmp_path):
    variants = {"base": probe("image"), "v": probe("image", drift=6.5, text_drift=2.5)}
    result = judged(tmp_path, variants)
    assert result.verdict == "fail"
    assert "Text of the same length drifts 2.50" in result.reason


def p_values(text):
    """Return the distinct ones that a reader sees."""
    shown = re.sub(r"<(script|style)\b.*?</\1>", "", text, flags=re.DOTALL)
    return set(re.findall(r"\bp(?:-value)? ?[=<] ?(\d+(?:\.\d+)?(?:e-\d+)?)", html.unescape(shown)))


@pytest.mark.parametrize(
    ("base", "worse"),
    [(answers(60, 60), answers(40, 60)), (likelihoods(0.8), likelihoods([0.01] * 20 + [0.8] * 40))],
    ids=["answer", "likelihood"],
)
def test_one_comparison_shows_one_p_value(tmp_path, capsys, base, worse):
    folder = make(tmp_path, {"base": base, "v": worse}, threshold=None)
    result = write_reports(folder)
    comparison = result.variants["v"].evals["e"].comparison
    assert result.verdict == "fail"
    assert comparison.p_value < 0.01
    assert comparison.p_corrected < 0.01
    terminal.show(result)
    assert len(p_values(capsys.readouterr().out)) == 1
    for name in ("summary.md", "report.html"):
        assert len(p_values((tmp_path / name).read_text())) == 1, name
