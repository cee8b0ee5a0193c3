"""Finishes a rehearsal in which a variant could not be served on SGLang's CUDA branches."""

import functools
from dataclasses import replace

from graphgate.preflight import preflight
from graphgate.reports import rehearsal
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder


def with_fallback(run: Run, result: Result, deadline: float | None) -> Result:
    """Ask each such variant again on the CPU's branches, and return the run's last result.

    A missing stand-in, or a kernel that takes no size as small as a twin's, must cost a suite only
    what the CUDA branches would have added. A crash that a change brought is a fail, and stays one.
    """
    request = replace(run.plan.request, resume=True)
    causes: dict[str, str] = {}
    while result.verdict == "error" and not run.stopped:
        new_causes = _errors_as_cuda(run)
        if not new_causes:
            break
        for name in new_causes:
            run.variant_folder(name).set_aside()
        causes |= new_causes
        plan = before_deadline(functools.partial(preflight, request, not_as_cuda=causes), deadline)
        notes = [rehearsal.fell_back(name, cause) for name, cause in causes.items()]
        run = Run(replace(plan, notes=(*notes, *plan.notes)))
        result = run.execute(deadline, explain=True)
    return result


def _errors_as_cuda(run: Run) -> dict[str, str]:
    """Return what ended either build's server, for each variant that can fall back."""
    if not run.plan.rehearsal:
        return {}
    errors = {}
    for name in run.plan.rehearsal.may_fall_back:
        for side in (VariantFolder.within(run.folder.against, name), run.variant_folder(name)):
            if side and side.state.error:
                errors[name] = side.state.error
    return errors
