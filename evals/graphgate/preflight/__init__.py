"""Everything that can be found wrong before a launch, all at once."""

from collections.abc import Sequence
from pathlib import Path

from yarl import URL

from graphgate.common import secrets
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.engine.builds import Build
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan, make_plan
from graphgate.preflight import evals as evals_checks
from graphgate.preflight import machine, registered, server_flags
from graphgate.steps import all_steps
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
    build: Build | None = None,
    has_other_side: bool = False,
    reference_model: str | None = None,
    overrides: Sequence[str] = (),
) -> Plan:
    """Raises InputError with every problem found.

    Unless `to_run`, nothing is downloaded, optional variants are checked too, and a lack of GPUs
    is only a note. The tools that ask no eval turn `with_evals` off, and load no questions.
    """
    loaded, problems = read_suite(suite, overrides)
    if with_largest_image and not loaded.spec.largest_image:
        loaded = loaded.with_keys(largest_image=LargestImage())
    if reference_model:
        loaded = loaded.with_keys(reference_model=reference_model)
    if not (variants or to_run):
        variants = list(loaded.variants)
    plan = make_plan(loaded, problems, variants, evals, base_url)
    plan.build = build
    if not (problems or any(map(_checks_something, plan.parts()))):
        fix = "add an eval, or turn the probes on"
        problems.append(Problem("this suite would check nothing", loaded.place("probes"), fix))
    if plan.probes and not plan.known_answers:
        _check_drift_gates(plan, problems)
    if base_url is not None:
        _check_url(base_url, problems)
    HEARTBEAT.doing = "checking the flags, the model and the registered tests"
    with registered.checking(plan, problems, every_file=not to_run):
        for part in plan.parts():
            server_flags.check(part, problems, plan.notes, to_run=to_run)
            weights = machine.check(part, problems, plan.notes, to_run=to_run)
            plan.weights_estimate = plan.weights_estimate or weights
    if with_evals:
        evals_checks.load_questions(plan, problems, download=to_run and not problems)
    if with_evals and use_reference:
        if reference or loaded.spec.reference:
            path = reference or loaded.path_of(loaded.spec.reference or "", "reference")
            evals_checks.load_reference(plan, path, problems)
        evals_checks.check_gates(plan, problems, has_other_side)
    if problems:
        raise InputError(*problems)
    plan.notes[:] = dict.fromkeys(plan.notes)
    plan.unchecked[:] = dict.fromkeys(plan.unchecked)
    return plan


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
