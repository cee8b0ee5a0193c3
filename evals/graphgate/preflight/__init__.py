"""Everything that can be found wrong before a launch, all at once."""

from dataclasses import replace

from yarl import URL

from graphgate.common import secrets
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan, make_plan
from graphgate.plan.builds import Builds
from graphgate.plan.request import Request
from graphgate.preflight import evals as evals_checks
from graphgate.preflight import (
    graders,
    layouts,
    machine,
    other_build,
    packages,
    registered,
    server_flags,
    twins,
)
from graphgate.preflight.matrix import read_with_matrix
from graphgate.steps import all_steps


def preflight(
    request: Request,
    *,
    to_run: bool = True,
    with_questions: bool = True,
    with_gates: bool = True,
    builds: Builds | None = None,
) -> Plan:
    """Raises InputError with every problem found.

    Unless `to_run`, nothing is downloaded, optional variants are checked too, and a lack of GPUs
    is only a note. Tools that bring their own other side leave out the reference and its gates.
    """
    secrets.learn_environment()
    builds = builds or Builds.of(request)
    if builds.repository:  # so that a command which is printed means the same from anywhere
        request = replace(request, repo=builds.repository.top)
    suite, problems, notes = read_with_matrix(request, builds)
    if not (request.variants or to_run):
        request = replace(request, variants=list(suite.variants))
    plan = replace(make_plan(request, suite, problems), builds=builds, notes=notes)
    _check_names(plan, problems)
    if not problems:
        packages.check(plan, problems, to_run=to_run)
    for part in plan.parts():
        twins.check(part, problems, to_run=to_run)
    if not (problems or any(map(_checks_something, plan.parts()))):
        fix = "add an eval, or turn the probes on"
        problems.append(Problem("this suite would check nothing", suite.place("probes"), fix))
    if plan.probes and (plan.suite.spec.oracle or not plan.known_answers):
        _check_drift_gates(plan, problems)
    if plan.base_url is not None:
        _check_url(plan.base_url, problems)
    HEARTBEAT.doing = "checking the flags, the model and the registered tests"
    with registered.checking(plan, problems, every_file=not to_run):
        for part in plan.parts():
            layouts.check(part, problems, to_run=to_run)
            server_flags.check(part, problems, to_run=to_run)
            weights = machine.check(part, problems, to_run=to_run)
            plan.weights_estimate = plan.weights_estimate or weights
    if with_questions:
        evals_checks.load_questions(plan, problems, download=to_run and not problems)
        for part in plan.parts() if not problems else ():
            graders.check(part, problems)
    if with_questions and with_gates:
        evals_checks.load_reference(plan, problems)
        evals_checks.check_gates(plan, problems)
    if not problems:
        other_build.check(plan, problems)
    if problems:
        raise InputError(*problems)
    plan.notes[:] = dict.fromkeys(plan.notes)
    plan.unchecked[:] = dict.fromkeys(plan.unchecked)
    return plan


def _check_names(plan: Plan, problems: list[Problem]) -> None:
    """Evals are listed in run.json beside the other steps."""
    for part in plan.parts():
        for name in part.evals.keys() & {step.name for step in all_steps()}:
            message = f"`{name}` is the name of another kind of check"
            problems.append(Problem(message, part.suite.place("evals", name), "rename the eval"))


def _checks_something(plan: Plan) -> bool:
    baseline = plan.suite.variants[plan.suite.baseline]
    return any(step.planned(plan, baseline) for step in all_steps() if not step.supporting)


def _check_drift_gates(plan: Plan, problems: list[Problem]) -> None:
    for variant in plan.variants.values():
        if (variant.drift_tolerance or plan.suite.spec.drift_tolerance) == "warn":
            message = "with no known answers, and drift that only warns, no probe could fail"
            if plan.suite.spec.oracle:
                message = "with drift that only warns, the oracle could fail nothing"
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
