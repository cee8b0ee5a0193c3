"""Checks a request for a rehearsal, and the real suite, whose mistakes the twin would not meet."""

from dataclasses import replace

from graphgate.errors import InputError, Problem
from graphgate.plan.outline import Outline
from graphgate.plan.request import Request
from graphgate.preflight import evals, server_flags
from graphgate.preflight.remarks import Remarks


def check_request(request: Request) -> None:
    """Refuse the options that --twin can't go with. Raises InputError."""
    if not request.twin:
        return
    if not request.suite:
        message = "--twin rehearses a suite, and none is named"
        raise InputError(Problem(message, fix="name one, or leave out --twin"))
    if request.base_url:
        message = "--twin launches its own servers, and --base-url names one that is running"
        raise InputError(Problem(message, fix="give one of the two"))
    if request.reference or request.reference_model:
        message = "a reference has the real model's answers, so a twin can't be compared with it"
        raise InputError(Problem(message, fix="leave out the reference, or --twin"))


def check_real_suite(
    real: Outline, twin: Outline, remarks: Remarks, version: str | None = None
) -> None:
    """Report the flags and gates that would stop the run on GPUs, rehearsed or not."""
    of_real = Remarks()
    for part in replace(real, packages=twin.packages).parts():
        server_flags.check(part, of_real, to_run=False, version=version)
    evals.check_gates(real, of_real, has_reference=bool(real.suite.spec.reference))
    remarks.problems += of_real.problems
