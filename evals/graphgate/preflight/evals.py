"""Loads the evals' questions and the reference, and sees that every eval has a gate."""

from collections.abc import Iterator
from pathlib import Path

from graphgate.common import secrets
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan
from graphgate.plan.evals import EvalPlan
from graphgate.questions import drawn, load
from graphgate.store import jsonfiles
from graphgate.store.reference import Reference


def load_questions(plan: Plan, problems: list[Problem], download: bool) -> None:
    first: dict[str, EvalPlan] = {}
    for part in plan.parts():
        for name, planned in part.evals.items():
            if name not in first:
                first[name] = planned
                _load(part, name, problems, download)
            elif first[name].questions != planned.questions:
                message = f"two variants mean other questions by `{name}`"
                problems.append(Problem(message, part.suite.place("evals", name), "rename one"))


def _load(plan: Plan, name: str, problems: list[Problem], download: bool) -> None:
    planned, place = plan.evals[name], plan.suite.place("evals", name)
    if not (planned.data or download or planned.benchmark == drawn.NAME):
        plan.unchecked.append(f"the questions of {name}, which only `run` downloads")
        return
    HEARTBEAT.doing = f"reading the questions of {name}"
    try:
        source, spec, data = planned.benchmark, planned.spec, planned.data
        plan.questions[name] = load.load(source, spec, data, place, planned.set_name)
    except InputError as error:
        problems += error.problems
        return
    if unsent := plan.questions[name].unsent:
        plan.notes.append(f"{name}: these columns are not sent: {', '.join(unsent)[:200]}")
    record = plan.eval_record(name)
    if record.lost_images:
        lost = f"{record.lost_images} of {len(record.ids)} questions"
        plan.notes.append(f"{name}: {lost} lose images under protocol sgl-eval")


def check_gates(plan: Plan, problems: list[Problem]) -> None:
    suite = plan.suite
    for part in plan.parts():
        for name, planned in part.evals.items():
            if planned.spec.threshold is not None:
                continue
            start = f"`threshold` is missing from `evals.{name}`"
            sides = [variant for variant in suite.variants if name in suite.of(variant).spec.evals]
            has_pair = suite.baseline in sides and len(sides) > 1
            if planned.margin is None:
                message = f"{start}, and its comparison is off, so nothing would gate it"
                fix = "add `threshold: ...`, or give a `margin`"
            elif not (has_pair or plan.reference or plan.builds.against):
                message = f"{start}, and there is nothing to compare it with"
                fix = "add `threshold: ...` or a second variant, or give --against or --reference"
            else:
                continue
            problems.append(Problem(message, part.suite.place("evals", name), fix))


def load_reference(plan: Plan, problems: list[Problem]) -> None:
    suite, given = plan.suite, plan.request.reference
    if not (given or suite.spec.reference):
        return
    path = Path(given) if given else suite.path_of(suite.spec.reference or "", "reference")
    try:
        reference = jsonfiles.read(Reference, path, "a reference")
    except InputError as error:
        problems += error.problems
        return
    model = secrets.hide(suite.of(suite.baseline).spec.model)
    misfits, fix = [], "make a new one with `graphgate record`"
    if reference.model not in (model, suite.spec.reference_model):
        misfits.append(f"the model was {reference.model}, and is {model}")
        fix += f", or allow its model with --reference-model {reference.model}"
    for part in plan.parts():
        misfits += _misfits(part, reference, plan.of(suite.baseline))
    problems += [Problem(f"the reference {path} does not fit: {why}", fix=fix) for why in misfits]
    plan.reference = reference
    if not misfits:
        from graphgate.preflight import risk  # it loads SciPy, which nothing else here needs

        plan.notes += risk.describe(suite, reference)


def _misfits(plan: Plan, reference: Reference, of_baseline: Plan) -> Iterator[str]:
    """A variant may have its own sampling and thresholds. The baseline's must fit."""
    for name, planned in plan.evals.items():
        is_sampled, shared = planned.spec.scoring == "answer", of_baseline.evals.get(name)
        recorded = (reference.evals if is_sampled else reference.likelihoods).get(name)
        is_needed = planned.spec.threshold is None or (is_sampled and shared)
        if not recorded and (is_needed or name in reference.evals | reference.likelihoods):
            yield f"it has no {name}"
        elif not recorded:
            plan.notes.append(f"the reference has no {name}; record it again to compare that")
        elif name in plan.questions:
            record = (of_baseline if shared else plan).eval_record(name)
            yield from (f"{name}: {difference}" for difference in recorded.differences(record))
            if is_sampled and reference.misses(name, record.threshold):
                score = float(reference.score(name))
                yield f"{name}: it scores {score:.1%}, under the threshold {record.threshold:g}"
