"""Loads the evals' questions, and sees that every eval has a gate."""

from graphgate.common.heartbeat import HEARTBEAT
from graphgate.errors import InputError, Place, Problem
from graphgate.plan.evals import EvalPlan
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks
from graphgate.questions import drawn, load
from graphgate.questions.load import QuestionSet


def load_questions(outline: Outline, remarks: Remarks, *, download: bool) -> dict[str, QuestionSet]:
    """Return each eval's questions. An eval whose questions can't be had is left out."""
    questions = {}
    first_use: dict[str, EvalPlan] = {}
    for part in outline.parts():
        for name, planned in part.evals.items():
            place = part.suite.place("evals", name)
            if name in first_use:
                if first_use[name].questions != planned.questions:
                    message = f"two variants mean other questions by `{name}`"
                    remarks.problems.append(Problem(message, place, "rename one"))
                continue
            first_use[name] = planned
            is_at_hand = planned.data or planned.benchmark == drawn.NAME
            if not (is_at_hand or download):
                remarks.unchecked.append(f"the questions of {name}, which only `run` downloads")
                continue
            try:
                questions[name] = _load(name, planned, place, remarks)
            except InputError as error:
                remarks.problems += error.problems
    return questions


def _load(name: str, planned: EvalPlan, place: Place, remarks: Remarks) -> QuestionSet:
    """Read one eval's questions, and note what of them will not be sent."""
    HEARTBEAT.doing = f"reading the questions of {name}"
    loaded = load.load(planned.benchmark, planned.spec, planned.data, place, planned.set_name)
    if loaded.unsent:
        columns = ", ".join(loaded.unsent)[:200]
        remarks.notes.append(f"{name}: these columns are not sent: {columns}")
    lost = sum(question.lost_images for question in loaded.questions)
    if lost:
        count = f"{lost} of {len(loaded.questions)} questions"
        remarks.notes.append(f"{name}: {count} lose images under protocol sgl-eval")
    return loaded


def check_gates(outline: Outline, remarks: Remarks, *, has_reference: bool) -> None:
    """Refuse an eval that has no threshold, and nothing to be compared with."""
    for part in outline.parts():
        for name, planned in part.evals.items():
            if planned.spec.threshold is not None:
                continue
            missing = f"`threshold` is missing from `evals.{name}`"
            if planned.margin is None:
                message = f"{missing}, and its comparison is off, so nothing would gate it"
                fix = "add `threshold: ...`, or give a `margin`"
            elif not (has_reference or outline.builds.against or _has_a_pair(outline, name)):
                message = f"{missing}, and there is nothing to compare it with"
                fix = "add `threshold: ...` or a second variant, or give --against or --reference"
            else:
                continue
            remarks.problems.append(Problem(message, part.suite.place("evals", name), fix))


def _has_a_pair(outline: Outline, name: str) -> bool:
    """Say whether the baseline and at least one other variant of the suite have this eval."""
    suite = outline.suite
    having_it = [variant for variant in suite.variants if name in suite.of(variant).spec.evals]
    return suite.baseline in having_it and len(having_it) > 1
