"""`run`: the main job, from a suite to a verdict."""

import contextlib
import time
from pathlib import Path
from typing import Any

from graphgate.launch.forks import FORKS
from graphgate.plan.request import Request, with_folder
from graphgate.preflight import preflight
from graphgate.preflight.timing import limits
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.result import Result
from graphgate.tools import change_run, failures, head_start, rehearsing


def run(suite: str | Path | None = None, **options: Any) -> Result:
    """Run a suite, and write its run folder. On bad input, raises InputError before any launch.

    With no suite, the server at `base_url` is probed, or twins are chosen for the change `against`.
    The options are those of `graphgate run`, as `Request` lists them: out, variants, evals,
    base_url, deadline, resume, fast, twin, reference, reference_model, engine, against, repo and
    overrides.
    """
    return execute(Request(suite or "", **options))


def execute(request: Request) -> Result:
    """Do what `run` does, for a request that is already made."""
    started = time.monotonic()
    allowed = request.seconds_allowed()
    deadline = started + allowed if allowed else None
    request = with_folder(request)
    with contextlib.closing(FORKS):
        if request.suite_to_read or request.twin:
            plan = before_deadline(lambda: preflight(request), deadline)
            planned_run = Run(plan)
            for warning in limits.of_run(plan):
                planned_run.progress.say(f"warning: {warning}")
            result = planned_run.execute(deadline, explain=True)
            result = rehearsing.with_fallback(planned_run, result, deadline)
        else:
            head_start.give(request)
            result = change_run.execute(request, deadline)
    failures.remember(result, request.folder)
    return result
