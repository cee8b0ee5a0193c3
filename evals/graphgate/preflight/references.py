"""Loads the reference that a run is compared with, and checks that it fits the suite."""

from collections.abc import Mapping
from pathlib import Path

from graphgate.common import secrets
from graphgate.errors import InputError, Problem
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks
from graphgate.questions.load import QuestionSet
from graphgate.store import jsonfiles
from graphgate.store.reference import Reference


def load(
    outline: Outline, questions: Mapping[str, QuestionSet], remarks: Remarks
) -> Reference | None:
    """Return the reference that the request or the suite names, if it can be read."""
    suite = outline.suite
    if outline.request.reference:
        path = Path(outline.request.reference)
    elif suite.spec.reference:
        path = suite.path_of(suite.spec.reference, "reference")
    else:
        return None
    try:
        reference = jsonfiles.read(Reference, path, "a reference")
    except InputError as error:
        remarks.problems += error.problems
        return None

    misfits = []
    fix = "make a new one with `graphgate record`"
    model = secrets.hide(suite.of(suite.baseline).spec.model)
    if reference.model not in (model, suite.spec.reference_model):
        misfits.append(f"the model was {reference.model}, and is {model}")
        fix += f", or allow its model with --reference-model {reference.model}"
    baseline = outline.of(suite.baseline)
    for part in outline.parts():
        for name in part.evals:
            misfits += _misfits(name, part, baseline, questions.get(name), reference, remarks)
    for why in misfits:
        remarks.problems.append(Problem(f"the reference {path} does not fit: {why}", fix=fix))
    if not misfits:
        from graphgate.preflight import risk  # it loads SciPy, which nothing else here needs

        remarks.notes += risk.describe(suite, reference)
    return reference


def _misfits(
    name: str,
    part: Outline,
    baseline: Outline,
    questions: QuestionSet | None,
    reference: Reference,
    remarks: Remarks,
) -> list[str]:
    """Say why one eval can't be compared with the reference.

    A variant may have its own sampling and thresholds. It is the baseline's that must fit.
    """
    planned = part.evals[name]
    is_sampled = planned.spec.scoring == "answer"
    recorded = reference.evals.get(name) if is_sampled else reference.likelihoods.get(name)
    if not recorded:
        is_needed = planned.spec.threshold is None or (is_sampled and name in baseline.evals)
        is_scored_otherwise = name in reference.evals or name in reference.likelihoods
        if is_needed or is_scored_otherwise:
            return [f"it has no {name}"]
        remarks.notes.append(f"the reference has no {name}; record it again to compare that")
        return []
    if questions is None:
        return []
    record = baseline.evals.get(name, planned).record(questions, part.known_answers)
    misfits = [f"{name}: {difference}" for difference in recorded.differences(record)]
    if is_sampled and reference.misses(name, record.threshold):
        score = float(reference.score(name))
        misfits.append(f"{name}: it scores {score:.1%}, under the threshold {record.threshold:g}")
    return misfits
