"""The one judge: from a run folder to its verdict. It knows no step by name."""

from collections import defaultdict
from collections.abc import Iterator

from graphgate.engine import memory_log
from graphgate.steps import all_steps
from graphgate.steps.step import Outcome, Step
from graphgate.store.folder import RunFolder
from graphgate.store.records import Invocation, Manifest
from graphgate.store.result import Check, Finding, Result, VariantResult, Verdict, finding, gravest
from graphgate.store.variant_folder import AcrossBuilds, VariantFolder
from graphgate.verdict import across

_NOT_NEEDED = finding("skip", "not_needed")


def judge(folder: RunFolder) -> Result:
    """Raises InputError if a file is damaged."""
    manifest, steps = folder.manifest(), all_steps()
    settings = manifest.settings
    variants = {
        name: _variant(VariantFolder(folder, manifest, name), steps) for name in manifest.steps
    }
    for step in steps:
        step.compare(variants)
    findings = [
        *_doubts(folder, manifest),
        *_mixed_engines(manifest, variants),
        *across.doubts(manifest),
    ]
    reference = folder.reference() if settings.reference_hash else None
    live = [variant.sglang_version for variant in variants.values() if variant.sglang_version]
    return Result(
        verdict=_overall([*findings, *variants.values()]),
        findings=findings,
        suite=manifest.suite,
        invocation=manifest.invocation
        or Invocation(suite=manifest.suite, options=["--fast"] * (manifest.fast and not reference)),
        has_baseline=settings.baseline in manifest.steps or manifest.borrowed,
        model=settings.model,
        baseline=settings.baseline,
        commit=manifest.commit,
        started=manifest.started,
        hardware=manifest.hardware,
        engine=manifest.engine,
        against=manifest.against,
        fork=manifest.fork,
        reference_model=reference.model if reference else None,
        versions=settings.versions | ({"sglang": live[0]} if live else {}),
        variants=variants,
        weights_estimate=manifest.weights_estimate,
        notes=manifest.notes + manifest.problems,
    )


def unfinished(corner: VariantFolder) -> Finding:
    return finding("error", "unfinished", why=corner.state.error or corner.state.stopped)


def _overall(parts: list[Finding | Check]) -> Verdict:
    verdict = gravest(parts)
    return verdict if verdict in ("fail", "error") else "pass"


def _doubts(folder: RunFolder, manifest: Manifest) -> Iterator[Finding]:
    for problem in manifest.problems:
        yield finding("error", "not_merged", problem=problem)
    if not manifest.steps:
        yield finding("error", "no_variant")
    if manifest.unfinished:
        yield finding("error", "class_unfinished")
    if manifest.borrowed and not folder.borrowed_probes():
        for name in manifest.steps.keys() - {manifest.settings.baseline}:
            lent = VariantFolder(folder, manifest, name).baseline()
            if not (lent and lent.state_file.exists()) or lent.lost_lines():
                yield finding("error", "file_lost", file="replies that it borrowed, in baseline/")
                return


def _mixed_engines(manifest: Manifest, variants: dict[str, VariantResult]) -> Iterator[Finding]:
    """Only its own PYTHONPATH or command says that a variant is meant to run another SGLang."""
    by_path: dict[object, dict[str, str]] = defaultdict(dict)
    for name, variant in variants.items():
        if variant.sglang_version:
            own = manifest.settings.variants[name]
            by_path[own.env.get("PYTHONPATH"), *(own.launcher or ())][name] = variant.sglang_version
    for versions in by_path.values():
        if len(set(versions.values())) > 1:
            yield finding("error", "mixed_engines", versions=versions)


def outcome_of(step: Step, corner: VariantFolder, lacking: Finding) -> Outcome:
    """Against the baseline, and against the same variant on the other build if there is one."""
    own = step.judge(corner, lacking)
    if not (step.compares and corner.manifest.against) or across.why_not_compared(corner):
        return own
    theirs = corner.on_other_build()
    assert theirs
    other = step.judge(AcrossBuilds(corner, theirs), lacking)
    if not (corner.is_baseline or corner.baseline() or corner.reference):
        own = other  # which it would otherwise lack
    for name, check in own.checks.items():
        if [found.kind for found in check.findings] == ["not_compared"]:
            own.checks[name] = other.checks[name]  # the baseline does not have this one
    before = step.judge(theirs, unfinished(theirs)).checks if step.listed(theirs) else {}
    has_baseline = corner.manifest.settings.baseline in corner.manifest.compared
    is_vouched = has_baseline and not corner.is_baseline and gravest(before.values()) == "fail"
    return across.join(own, other, before, is_vouched)


def _variant(corner: VariantFolder, steps: list[Step], *, alone: bool = False) -> VariantResult:
    """With `alone`, it is compared with no other build."""
    state, settings = corner.state, corner.manifest.settings
    result = VariantResult(
        verdict="error",
        findings=list(_about_the_server(corner)),
        command=state.command,
        sglang_version=state.sglang_version,
        model=corner.model,
        args=corner.variant.args,
        env=corner.variant.env,
        seconds=round(state.seconds, 1) or None,
        differs=_differs(corner, VariantFolder(corner.run, corner.manifest, settings.baseline)),
        memory=memory_log.of_file(corner.log, state.device_bytes),
        notes=list(state.notes),
    )
    listed = [step for step in steps if step.listed(corner)]
    lacking = unfinished(corner)
    evidence: list[Check] = []
    for step in listed:
        outcome = step.judge(corner, lacking) if alone else outcome_of(step, corner, lacking)
        getattr(result, step.section).update(outcome.checks)
        result.findings += outcome.findings
        for field, value in outcome.fields.items():
            setattr(result, field, value)
        # A test class may ask for the proof of features alone.
        if not step.supporting or (corner.listed and all(s.supporting for s in listed)):
            evidence += outcome.checks.values()
        if outcome.ends(step, corner, lacking):
            lacking = _NOT_NEEDED
    has_other_side = corner.manifest.against and not alone
    if has_other_side and (why_not := across.why_not_compared(corner)):
        result.findings.append(why_not)
    checks = [check for _, _, check in result.parts()]
    result.verdict = _overall([*result.findings, *checks])
    if result.verdict == "pass" and gravest(evidence) == "skip":
        result.verdict = "error"
        result.findings.append(finding("error", "nothing_checked"))
    if has_other_side and (theirs := corner.on_other_build()):
        result.origin = across.origin(result, _variant(theirs, steps, alone=True), theirs.label)
    return result


def _about_the_server(corner: VariantFolder) -> Iterator[Finding]:
    state = corner.state
    if not corner.state_file.exists():
        yield finding("error", "no_state")
    if state.error:
        yield finding("error", "server_error", cause=state.error)
    for file, count in corner.lost_lines().items():
        yield finding("error", "lines_lost", file=file, count=count)
    for cause in state.earlier_errors:
        yield finding("warn", "earlier_error", cause=cause)
    if state.stopped:
        yield finding("note", "ended_early", why=state.stopped)


def _differs(variant: VariantFolder, baseline: VariantFolder) -> dict[str, object]:
    ours, theirs = _settings(variant), _settings(baseline)
    return {key: ours.get(key) for key in ours | theirs if ours.get(key) != theirs.get(key)}


def _settings(corner: VariantFolder) -> dict[str, object]:
    variables = {f"${name}": value for name, value in corner.variant.env.items()}
    return {"model": corner.model, "command": corner.launcher, **corner.variant.args, **variables}
