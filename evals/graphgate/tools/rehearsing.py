"""Finishes a rehearsal in which a variant could not be served on SGLang's CUDA branches."""

import functools
from dataclasses import replace

from graphgate.engine import flags
from graphgate.preflight import preflight
from graphgate.reports import rehearsal
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder


def with_fallback(run: Run, result: Result, deadline: float | None) -> Result:
    """Ask each variant that ended as CUDA again on the CPU's branches, and return the result.

    A missing stand-in, or a kernel that takes no size as small as a twin's, must cost a suite only
    what the CUDA branches would have added. A crash that a change may have brought is not excused.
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
    """Return what ended a server, for each variant that can fall back through no change's fault."""
    if not run.plan.rehearsal:
        return {}
    errors = {}
    for name in run.plan.rehearsal.may_fall_back:
        theirs = VariantFolder.within(run.folder.against, name)
        ours = run.variant_folder(name).state
        lacks_a_stand_in = ours.misfit and ours.misfit.how == "needs_a_gpu"
        if theirs and theirs.state.error:
            errors[name] = theirs.state.error
        elif ours.error and not theirs and (lacks_a_stand_in or _serves_a_release(run, name)):
            errors[name] = ours.error
    return errors


def _serves_a_release(run: Run, name: str) -> bool:
    """Say whether a variant is served by a release of SGLang as it was published."""
    variant = run.plan.variants[name]
    build = run.plan.build_of(variant)
    engine = run.plan.engine(variant)
    is_edited = build and build.record.changes
    return bool(engine and engine.version in flags.KNOWN_VERSIONS and not is_edited)
