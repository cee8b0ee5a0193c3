"""One variant's verdict: each step's `judge`, and its `compare` with each side."""

from graphgate.engine import memory_log
from graphgate.steps import all_steps
from graphgate.steps.step import HELD, UNFINISHED, WHOLE_VARIANT, Judgement, Step
from graphgate.store.result import Check, Finding, VariantResult, gravest, overall
from graphgate.store.sides import Sides, on_build, resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict import excuses, origin, servers


def judge_variant(folder: VariantFolder, sides: Sides) -> VariantResult:
    """Judge a variant's server, and every step that it was to take."""
    state = folder.state
    result = VariantResult(
        verdict="error",
        findings=servers.findings(folder, sides) + sides.problems,
        crash=servers.crash(folder, sides),
        command=state.command,
        sglang_version=state.sglang_version,
        model=folder.model,
        args=folder.variant.args,
        env=folder.variant.env,
        seconds=round(state.seconds, 1) or None,
        differs=servers.given_differently(folder),
        resolved=servers.resolved_differently(folder, sides),
        memory=memory_log.of_file(folder.log, state.device_bytes),
        notes=list(state.notes),
    )
    evidence = _add_steps(result, folder, sides)
    result.verdict = overall([*result.findings, *result.all_checks()])
    if result.verdict == "pass" and gravest(evidence) == "skip":
        result.verdict = "error"
        result.findings.append(Finding(verdict="error", kind="nothing_checked"))
    if sides.other_build:
        on_other_build = judge_variant(sides.other_build, resolve(sides.other_build))
        result.origin = origin.of_fault(result, on_other_build)
    return result


def _add_steps(result: VariantResult, folder: VariantFolder, sides: Sides) -> list[Check]:
    """Add each step's checks to the result. Return those that count as evidence for a pass."""
    steps = [step for step in all_steps() if step.listed(folder)]
    # A test class may ask for the proof of features alone. That is then its evidence.
    only_supporting = bool(folder.listed) and all(step.supporting for step in steps)
    why_missing = Finding(
        verdict="error",
        kind="unfinished",
        is_unfinished=True,
        facts={"why": folder.state.error or folder.state.stopped},
    )
    evidence = []
    for step in steps:
        judged = judge_step(step, folder, sides)
        for name, judgement in judged.items():
            if name == WHOLE_VARIANT:
                result.findings += judgement.findings
                for field, figure in judgement.figures.items():
                    setattr(result, field, figure)
                continue
            check = _as_check(step, judgement, why_missing)
            getattr(result, step.section)[name] = check
            if only_supporting or not step.supporting:
                evidence.append(check)
        if ends_variant(step, folder, judged):
            why_missing = Finding(verdict="skip", kind="not_needed")
    return evidence


def _as_check(step: Step, judgement: Judgement, why_missing: Finding) -> Check:
    """Turn a judgement into the check that result.json holds.

    A check that lacks evidence keeps only its errors, and if it has none, gets `why_missing`.
    Once a check has failed, it does not matter what it lacks.
    """
    findings = [finding for finding in judgement.findings if finding != UNFINISHED]
    if UNFINISHED in judgement.findings and judgement.verdict != "fail":
        findings = [finding for finding in findings if finding.verdict == "error"]
        if not findings:
            findings.append(why_missing)
    findings += judgement.follow_ups.get(gravest(findings), [])
    with_words = [finding for finding in findings if finding != HELD]
    return step.result(verdict=gravest(findings), findings=with_words, **judgement.figures)


def ends_variant(step: Step, folder: VariantFolder, judged: dict[str, Judgement]) -> bool:
    """Say whether the step has found what makes the later ones not worth their time."""
    if folder.manifest.twin_of and not folder.manifest.fast:
        return False  # a rehearsal has no GPU time to save
    ending = step.ends_variant(folder.manifest.fast)
    for judgement in judged.values():
        for finding in judgement.findings:
            if finding.verdict in ending and finding != UNFINISHED:
                return True
    return False


def judge_step(step: Step, folder: VariantFolder, sides: Sides) -> dict[str, Judgement]:
    """Judge each of a step's checks by itself, and beside every side."""
    alone = step.judge(folder)
    comparisons: dict[str, list[Judgement]] = {name: [] for name in alone}
    on_other_build = _findings_on_other_build(step, sides)
    for side in sides.usable:
        for name, comparison in step.compare(folder, side).items():
            place = len(comparisons[name])
            if side.role == "build":
                ours = alone[name].combined(comparisons[name])
                theirs = on_other_build.get(name, [])
                elsewhere = _ruling_out_other_build(folder, on_other_build)
                excuses.excuse_fixes(comparison, ours, theirs, elsewhere, side.label)
                if comparison.verdict == "fail" and gravest(theirs + elsewhere) == "fail":
                    place = 0  # what the change brought is told before a fault that both have
            comparisons[name].insert(place, comparison)

    judged = {}
    for name, judgement in alone.items():
        judged[name] = judgement.combined(comparisons[name])
    if folder.manifest.only_the_change and folder.manifest.against:
        label = on_build(folder.name, folder.manifest.against.ref)
        for name, judgement in judged.items():
            excuses.excuse_shared_faults(judgement, on_other_build.get(name, []), label)
    return judged


def _findings_on_other_build(step: Step, sides: Sides) -> dict[str, list[Finding]]:
    """Return, by check, what this step finds in the same variant on the other build."""
    theirs = sides.other_build
    if not (theirs and step.listed(theirs)):
        return {}
    judged = judge_step(step, theirs, resolve(theirs))
    return {name: judgement.findings for name, judgement in judged.items()}


def _ruling_out_other_build(
    folder: VariantFolder, on_other_build: dict[str, list[Finding]]
) -> list[Finding]:
    """Return the findings on any check of a step that may rule out the other build as a measure.

    All of them may, if our baseline is compared with that build, and this variant with our
    baseline. The variant is then held to a sound measure anyway. Otherwise none may.
    """
    manifest = folder.manifest
    if folder.is_baseline or manifest.settings.baseline not in manifest.compared:
        return []
    findings = []
    for of_check in on_other_build.values():
        findings += of_check
    return findings
