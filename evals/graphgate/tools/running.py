"""`run`: the main job, from a suite to a verdict."""

import os
import time
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.errors import InputError, Problem
from graphgate.plan.request import Request, with_folder
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.result import Result
from graphgate.suite.load import read_suite
from graphgate.suite.values import seconds


def run(suite: str | Path, **options: Any) -> Result:
    """Run a suite, and write its run folder. On bad input, raises InputError before any launch.

    The options are those of `graphgate run`, as `Request` lists them: out, variants, evals,
    base_url, deadline, resume, fast, reference, reference_model, engine, against, repo, overrides.
    """
    started, request = time.monotonic(), Request(suite, **options)
    secrets.learn_environment(os.environ)
    allowed = time_allowed(request)
    deadline = started + allowed if allowed else None
    request = with_folder(request)
    return Run(before_deadline(lambda: preflight(request), deadline)).execute(deadline)


def time_allowed(request: Request) -> float | None:
    if request.deadline is None:
        return read_suite(request.suite, request.overrides)[0].spec.deadline
    try:
        return seconds(request.deadline)
    except ValueError as error:
        fix = getattr(error, "fix", None)
        raise InputError(Problem(f"the deadline: {error}", fix=fix)) from None
