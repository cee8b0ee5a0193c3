"""Finds everything that can be found wrong before a launch, and makes the plan of a run."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from graphgate.common import secrets
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.plan.making import make_outline
from graphgate.plan.outline import Outline
from graphgate.plan.rehearsing import rehearsed
from graphgate.plan.request import Request
from graphgate.preflight import (
    evals,
    graders,
    layouts,
    machine,
    other_build,
    packages,
    references,
    registered,
    rehearsal,
    server_flags,
    suites,
    twins,
)
from graphgate.preflight.matrix import read_with_matrix
from graphgate.preflight.remarks import Remarks


def preflight(
    request: Request,
    *,
    to_run: bool = True,
    with_questions: bool = True,
    with_gates: bool = True,
    builds: Builds | None = None,
    not_as_cuda: Collection[str] = (),
) -> Plan:
    """Check a request, and return its plan. Raises InputError with every problem found.

    Unless `to_run`, nothing is downloaded, optional variants are checked too, and a lack of GPUs
    is only a note. Tools that bring their own other side leave out the reference and its gates.
    In a rehearsal, the variants `not_as_cuda` take SGLang's CPU branches.
    """
    secrets.learn_environment()
    rehearsal.check_request(request)
    builds = builds or Builds.of(request)
    if builds.repository:  # so that a command which is printed means the same from anywhere
        request = replace(request, repo=builds.repository.top)
    remarks = Remarks()
    real = _read_outline(request, builds, remarks, with_optional_variants=not to_run)
    outline = _as_it_is_run(real, remarks, not_as_cuda=not_as_cuda)
    suites.check_eval_names(outline, remarks)
    if not remarks.problems:
        outline = packages.provide(outline, remarks, to_run=to_run)
    for part in outline.parts():
        twins.check(part, remarks, to_run=to_run)
    suites.check_that_it_can_fail(outline, remarks)
    suites.check_url(outline, remarks)

    HEARTBEAT.doing = "checking the flags, the model and the registered tests"
    unsupported: dict[str, str] = {}
    weights_estimate = None
    with registered.checking(outline, remarks, every_file=not to_run):
        for part in outline.parts():
            layouts.check(part, remarks, to_run=to_run)
            unsupported |= server_flags.check(part, remarks, to_run=to_run)
            weights = machine.check(part, remarks, to_run=to_run)
            weights_estimate = weights_estimate or weights
        if outline.rehearsal:
            rehearsal.check_real_suite(real, outline, remarks)

    questions = {}
    reference = None
    if with_questions:
        questions = evals.load_questions(outline, remarks, download=to_run and not remarks.problems)
        if not remarks.problems:
            graders.check(outline, questions, remarks)
    if with_questions and with_gates:
        reference = references.load(outline, questions, remarks)
        if not outline.rehearsal:
            evals.check_gates(outline, remarks, has_reference=reference is not None)
    if not remarks.problems:
        other_build.check(outline, questions, remarks)
    remarks.raise_problems()
    return Plan(
        **vars(outline),
        unsupported=unsupported,
        questions=questions,
        reference=reference,
        weights_estimate=weights_estimate,
        notes=tuple(dict.fromkeys(remarks.notes)),
        unchecked=tuple(dict.fromkeys(remarks.unchecked)),
    )


@dataclass(frozen=True)
class Preview:
    """What `graphgate plan` shows."""

    outline: Outline
    launched: list[str]  # the variants that this SGLang can run
    notes: list[str]


def preview(request: Request, version: str | None) -> Preview:
    """Outline a request, and check only its servers' commands. Raises InputError.

    With a `version`, our tables for that release of SGLang stand in for the installed one.
    """
    remarks = Remarks()
    real = _read_outline(request, Builds(), remarks, version=version)
    outline = _as_it_is_run(real, remarks, version)
    unsupported: dict[str, str] = {}
    for part in outline.parts():
        layouts.check(part, remarks, to_run=False)
        unsupported |= server_flags.check(part, remarks, to_run=False, version=version)
    if outline.rehearsal:
        rehearsal.check_real_suite(real, outline, remarks, version)
    remarks.raise_problems()
    launched = [name for name in outline.variants if name not in unsupported]
    return Preview(outline, launched, remarks.notes)


def _read_outline(
    request: Request,
    builds: Builds,
    remarks: Remarks,
    *,
    version: str | None = None,
    with_optional_variants: bool = False,
) -> Outline:
    """Read the request's suite, and outline it."""
    suite, problems, notes = read_with_matrix(request, builds, version)
    remarks.problems += problems
    remarks.notes += notes
    if with_optional_variants and not request.variants:
        request = replace(request, variants=list(suite.variants))
    outline = make_outline(request, suite, remarks.problems, builds)
    remarks.problems += suites.problems_of_steps(outline)
    return outline


def _as_it_is_run(
    real: Outline, remarks: Remarks, version: str | None = None, not_as_cuda: Collection[str] = ()
) -> Outline:
    """Return the outline itself, or its rehearsal under --twin. Nothing changes it after this."""
    if not real.request.twin:
        return real
    remarks.raise_problems()  # only a sound suite can be adapted
    return rehearsed(real, version, not_as_cuda)
