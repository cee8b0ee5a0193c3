"""Everything that can be found wrong before a launch, all at once."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from yarl import URL

from graphgate import secrets
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan, make_plan
from graphgate.preflight import machine, registered, server_flags
from graphgate.questions import drawn, load
from graphgate.steps import all_steps
from graphgate.store import jsonfiles
from graphgate.store.reference import Reference
from graphgate.suite.load import read_suite
from graphgate.suite.schema import LargestImage


def preflight(
    suite: str | Path,
    *,
    variants: Sequence[str] = (),
    evals: Sequence[str] = (),
    base_url: str | None = None,
    reference: Path | None = None,
    use_reference: bool = True,
    with_evals: bool = True,
    with_largest_image: bool = False,
    to_run: bool = True,
) -> Plan:
    """Raises InputError with every problem found.

    Unless `to_run`, nothing is downloaded, optional variants are checked too, and a lack of GPUs
    is only a note. The tools that ask no eval turn `with_evals` off, and load no questions.
    """
    loaded, problems = read_suite(suite)
    if with_largest_image and not loaded.spec.largest_image:
        loaded = replace(
            loaded, spec=loaded.spec.model_copy(update={"largest_image": LargestImage()})
        )
    if not (variants or to_run):
        variants = list(loaded.variants)
    plan = make_plan(loaded, problems, variants, evals, base_url)
    spec = loaded.spec
    if not (problems or _checks_something(plan)):
        fix = "add an eval, or turn the probes on"
        problems.append(Problem("this suite would check nothing", loaded.place("probes"), fix))
    if plan.probes and not plan.known_answers:
        _check_drift_gates(plan, problems)
    if base_url is not None:
        _check_url(base_url, problems)
    with registered.checking(plan, problems, every_file=not to_run):
        server_flags.check(plan, problems, plan.notes, to_run=to_run)
        plan.weights_estimate = machine.check(plan, problems, plan.notes, to_run=to_run)
    if with_evals:
        _load_questions(plan, problems, download=to_run and not problems)
    if with_evals and use_reference and (reference or spec.reference):
        path = reference or loaded.path_of(spec.reference or "", "reference")
        _load_reference(plan, path, problems)
    if with_evals and use_reference:
        _check_gates(plan, problems)
    if problems:
        raise InputError(*problems)
    return plan


def _check_gates(plan: Plan, problems: list[Problem]) -> None:
    for name, planned in plan.evals.items():
        if planned.spec.threshold is not None:
            continue
        place, start = (
            plan.suite.place("evals", name),
            f"`threshold` is missing from `evals.{name}`",
        )
        if planned.margin is None:
            message = f"{start}, and its comparison is off, so nothing would gate it"
            problems.append(Problem(message, place, "add `threshold: ...`, or give a `margin`"))
        elif len(plan.suite.variants) == 1 and not plan.reference:
            message = f"{start}, and there is nothing to compare it with"
            fix = "add `threshold: ...`, a second variant, or a reference"
            problems.append(Problem(message, place, fix))


def _checks_something(plan: Plan) -> bool:
    baseline = plan.suite.variants[plan.suite.baseline]
    return any(step.planned(plan, baseline) for step in all_steps() if not step.supporting)


def _check_drift_gates(plan: Plan, problems: list[Problem]) -> None:
    for variant in plan.variants.values():
        if (variant.drift_tolerance or plan.suite.spec.drift_tolerance) == "warn":
            message = "with no known answers, and drift that only warns, no probe could fail"
            place = variant.places.get("drift_tolerance", plan.suite.place("drift_tolerance"))
            problems.append(Problem(message, place, "give `drift_tolerance` a number"))


def _check_url(base_url: str, problems: list[Problem]) -> None:
    secrets.learn(base_url)
    try:
        sound = URL(base_url).scheme in ("http", "https") and URL(base_url).host
    except ValueError:
        sound = None
    if not sound:
        fix = "write it as http://127.0.0.1:30000"
        problems.append(Problem(f"`{secrets.hide(base_url)}` is not a URL", fix=fix))


def _load_questions(plan: Plan, problems: list[Problem], download: bool) -> None:
    for name, planned in plan.evals.items():
        if not (planned.data or download or planned.benchmark == drawn.NAME):
            plan.notes.append(f"{name}: not checked, as its questions are downloaded by `run`")
            continue
        try:
            place = plan.suite.place("evals", name)
            plan.questions[name] = load.load(planned.benchmark, planned.spec, planned.data, place)
        except InputError as error:
            problems += error.problems
            continue
        record = plan.eval_record(name)
        if record.lost_images:
            plan.notes.append(
                f"{name}: {record.lost_images} of {len(record.ids)} questions lose images "
                "under protocol sgl-eval"
            )


def _load_reference(plan: Plan, path: Path, problems: list[Problem]) -> None:
    try:
        reference = jsonfiles.read(Reference, path, "a reference")
    except InputError as error:
        problems += error.problems
        return
    model = secrets.hide(plan.suite.spec.model)
    found = [f"the model was {reference.model}, and is {model}"] if reference.model != model else []
    for name, planned in plan.evals.items():
        threshold, is_sampled = planned.spec.threshold, planned.spec.scoring == "answer"
        recorded = (reference.evals if is_sampled else reference.likelihoods).get(name)
        if not recorded and (is_sampled or threshold is None or name in reference.evals):
            found.append(f"it has no {name}")
        elif not recorded:
            plan.notes.append(f"the reference has no {name}; record it again to compare that")
        elif name in plan.questions:
            differences = recorded.differences(plan.eval_record(name))
            found += [f"{name}: {difference}" for difference in differences]
            if is_sampled and reference.misses(name, threshold):
                score = float(reference.score(name))
                found.append(f"{name}: it scores {score:.1%}, under the threshold {threshold:g}")
    fix = "make a new one with `graphgate record`"
    problems += [Problem(f"the reference {path} does not fit: {why}", fix=fix) for why in found]
    plan.reference = reference
    if not found:
        from graphgate.preflight import risk  # it loads SciPy, which nothing else here needs

        plan.notes += risk.describe(plan.suite, reference)
