"""An eval and the probes beside a reference, on records."""

import pytest

from graphgate import verdict
from graphgate.reports import terminal
from graphgate.steps.evals.gate import Gate
from graphgate.store import answers as stored
from graphgate.store.variant_folder import VariantFolder
from made_runs import answers, judged, make, probe, reference


@pytest.mark.parametrize(
    ("recorded", "name"), [(probe("text"), "v"), (probe("text"), "base"), (None, "v")]
)
def test_a_reference_that_lacks_the_runs_image_probes(tmp_path, recorded, name):
    records = probe("text") + probe("image", drift=6) + answers(20)
    result = judged(tmp_path, {name: records}, reference=reference(20, probes=recorded))
    assert result.verdict == "error"
    assert "could not be compared" in result.reason


def test_twelve_questions_are_too_few_for_the_sequential_test(tmp_path):
    result = judged(tmp_path, {"base": answers(11, 12)}, reference=reference(12, 12), fast=True)
    assert result.verdict == "error"
    assert "too few questions" in result.reason


def test_without_fast_a_reference_is_compared_and_shown(tmp_path, capsys):
    result = judged(tmp_path, {"base": answers(153, 200)}, reference=reference(180, 200))
    terminal.show(result)
    shown = capsys.readouterr().out
    assert result.verdict == "fail"
    assert "e: 76.5% against 90.0%" in shown
    assert "points against the reference: -13.5" in shown


@pytest.mark.parametrize("fast", [False, True])
def test_a_variant_that_is_like_a_weak_reference_is_still_held_to_the_baseline(tmp_path, fast):
    """The answers are stored one by one, until the gate lets the runner stop."""
    weak = answers(170, 200)
    variants = {"base": answers(200, 200), "v": []}
    folder = make(tmp_path, variants, reference=reference(170, 200), fast=fast)
    variant = VariantFolder.all_in(folder)["v"]
    gate = Gate(variant, "e")
    for index in gate.order():
        stored.append(stored.file(variant, "e"), weak[index])
        gate.tally.add(weak[index])
        if gate.may_stop():
            break
    failure = verdict.judge(folder).variants["v"].lead("fail")
    assert failure.kind == "worse"
    assert failure.side == "baseline"
