"""What a variant's state says of its server: how it ended, and how it differs from the baseline."""

from graphgate.common import diff
from graphgate.engine.settings import canonical
from graphgate.store.result import Finding, finding
from graphgate.store.sides import Sides, on_build
from graphgate.store.variant_folder import VariantFolder


def findings(folder: VariantFolder, sides: Sides) -> list[Finding]:
    """Find what went wrong with the server, or with the files that hold its replies."""
    state = folder.state
    problems = []
    if not folder.state_file.exists():
        problems.append(Finding(verdict="error", kind="no_state", is_unfinished=True))
    if state.error:
        problems.append(_about_the_error(folder, sides))
    for file, count in folder.lost_lines().items():
        problems.append(finding("error", "lines_lost", file=file, count=count))
    for cause in state.earlier_errors:
        problems.append(finding("warn", "earlier_error", cause=cause))
    if state.stopped:
        problems.append(finding("note", "ended_early", why=state.stopped))
    return problems


def crash(folder: VariantFolder, sides: Sides) -> str | None:
    """Return what our server died of, if the other build's got safely past that point."""
    ours = folder.state
    if ours.crashed_in is None or not (sides.other_build and sides.other_build.is_whole):
        return None
    theirs = sides.other_build.state
    has_served = bool(theirs.command or theirs.resolved)
    has_got_past = bool(theirs.done) and set(theirs.done) >= set(ours.crashed_in)
    if has_served and has_got_past and not (theirs.error or theirs.stopped):
        return ours.error
    return None


def _about_the_error(folder: VariantFolder, sides: Sides) -> Finding:
    """Judge the error that ended a variant. Only a crash that the change brought is a fail."""
    misfit = folder.state.misfit
    theirs = sides.other_build
    if misfit and misfit.how == "needs_a_gpu":
        return finding(
            "error", "needs_a_gpu", name=misfit.name, file=misfit.file, detail=misfit.detail
        )
    if misfit and theirs and theirs.state.resolved and not theirs.state.error:
        # The other build served, so it is the change that moved what a CPU server stands in for.
        return finding(
            "error",
            "moved_target",
            name=misfit.name,
            file=misfit.file,
            how=misfit.how,
            detail=misfit.detail,
        )
    cause = folder.state.error
    log = _logs_to_read(folder)
    other_build = folder.manifest.against
    if other_build and crash(folder, sides):
        label = on_build(folder.name, other_build.ref)
        facts = {"cause": cause, "log": log, "against": label}
        return Finding(verdict="fail", kind="crash", side="build", facts=facts)
    facts = {"cause": cause, "log": log}
    return Finding(verdict="error", kind="server_error", symptom=(cause,), facts=facts)


def _logs_to_read(folder: VariantFolder) -> str:
    """Name the files that tell of the server's error. Someone else's server leaves none."""
    logs = ""
    if not folder.manifest.base_url:
        logs = f"its {folder.failed_log.name}"
    job_log = f"jobs/{folder.name}.log"
    if (folder.run.path / job_log).exists():
        logs += f" and {job_log}"
    return logs


def given_differently(folder: VariantFolder) -> dict[str, object]:
    """Return what the suite gives this variant unlike the baseline, with the variant's values."""
    baseline = VariantFolder(folder.run, folder.manifest, folder.manifest.settings.baseline)
    changes = diff.changes(_given(baseline), _given(folder))
    return {key: ours for key, (_, ours) in changes.items()}


def _given(folder: VariantFolder) -> dict[str, object]:
    """Return a variant's model, command and flags, and its variables as $NAME."""
    given: dict[str, object] = {"model": folder.model, "command": folder.launcher}
    given.update(folder.variant.args)
    for name, value in folder.variant.env.items():
        given[f"${name}"] = value
    return given


def resolved_differently(folder: VariantFolder, sides: Sides) -> dict[str, object]:
    """Return the other settings that SGLang resolved unlike the baseline's, with our values."""
    if not (sides.baseline and sides.baseline.state.resolved and folder.state.resolved):
        return {}
    given = {canonical(flag) for flag in given_differently(folder)}
    changes = diff.changes(sides.baseline.state.resolved, folder.state.resolved)
    settings = {}
    for flag, (_, ours) in changes.items():
        if flag not in given:
            settings[flag] = ours
    return settings
