"""One variant's verdict: each step's `judge`, and its `compare` with each side."""

from graphgate.common import diff
from graphgate.engine import memory_log
from graphgate.engine.settings import canonical
from graphgate.steps import all_steps
from graphgate.steps.step import HELD, UNFINISHED, WHOLE_VARIANT, Judgement, Step
from graphgate.store.result import CRASH, Check, Finding, VariantResult, finding, gravest, overall
from graphgate.store.sides import Sides, on_build, resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict import excuses


def judge_step(step: Step, own: VariantFolder, sides: Sides) -> dict[str, Judgement]:
    """Judge each of a step's checks by itself, and beside every side."""
    alone = step.judge(own)
    compared: dict[str, list[Judgement]] = {name: [] for name in alone}
    on_other_build = _judge_other_build(step, sides)
    for side in sides.usable:
        for name, comparison in step.compare(own, side).items():
            is_news = False
            if side.role == "build":
                theirs = on_other_build.get(name, Judgement()).findings
                elsewhere = _of_all_checks(own, on_other_build)
                so_far = alone[name].combined(compared[name])
                excuses.excuse_fixes(comparison, so_far, theirs, elsewhere, side.label)
                # What the change brought is told before a fault that the other build has too.
                is_news = comparison.verdict == gravest(theirs + elsewhere) == "fail"
            compared[name].insert(0 if is_news else len(compared[name]), comparison)
    judged = {name: part.combined(compared[name]) for name, part in alone.items()}
    if own.manifest.only_the_change and own.manifest.against:
        label = on_build(own.name, own.manifest.against.ref)
        excuses.excuse_shared_faults(judged, on_other_build, label)
    return judged


def _judge_other_build(step: Step, sides: Sides) -> dict[str, Judgement]:
    """Judge the same variant's checks on the other build, if that was asked this step."""
    theirs = sides.other_build
    if not (theirs and step.listed(theirs)):
        return {}
    return judge_step(step, theirs, resolve(theirs))


def _of_all_checks(own: VariantFolder, theirs: dict[str, Judgement]) -> list[Finding]:
    """Return all of the other build's findings on a step, if any one may rule it out as a measure.

    That is so if our baseline is compared with that build, and this variant with our baseline.
    The variant is then held to a sound measure anyway.
    """
    findings = []
    if not own.is_baseline and own.manifest.settings.baseline in own.manifest.compared:
        for check in theirs.values():
            findings += check.findings
    return findings


def ends_variant(step: Step, own: VariantFolder, judged: dict[str, Judgement]) -> bool:
    """Whether the step has found what makes the later ones not worth their time."""
    ending = step.ends_variant(own.manifest.fast)
    findings = [found for part in judged.values() for found in part.findings]
    return any(found.verdict in ending and found != UNFINISHED for found in findings)


def judge_variant(own: VariantFolder, sides: Sides) -> VariantResult:
    state = own.state
    result = VariantResult(
        verdict="error",
        findings=_about_the_server(own, sides) + sides.problems,
        command=state.command,
        sglang_version=state.sglang_version,
        model=own.model,
        args=own.variant.args,
        env=own.variant.env,
        seconds=round(state.seconds, 1) or None,
        differs=_typed_differently(own),
        memory=memory_log.of_file(own.log, state.device_bytes),
        notes=list(state.notes),
    )
    if state.error and own.manifest.against and _is_the_only_one_to_crash(own, sides.other_build):
        result.crash = state.error
    if sides.baseline:
        typed = set(map(canonical, result.differs))
        for flag, values in diff.changes(sides.baseline.state.resolved, state.resolved).items():
            if flag not in typed and state.resolved and sides.baseline.state.resolved:
                result.resolved[flag] = values[1]
    listed = [step for step in all_steps() if step.listed(own)]
    lacking = finding("error", "unfinished", why=state.error or state.stopped)
    lacking.is_unfinished = True
    evidence: list[Check] = []
    for step in listed:
        judged = judge_step(step, own, sides)
        for name, part in judged.items():
            if name == WHOLE_VARIANT:
                result.findings += part.findings
                result = result.model_copy(update=part.figures)
                continue
            check = getattr(result, step.section)[name] = _check(step, part, lacking)
            # A test class may ask for the proof of features alone.
            if not step.supporting or (own.listed and all(one.supporting for one in listed)):
                evidence.append(check)
        if ends_variant(step, own, judged):
            lacking = finding("skip", "not_needed")
    result.verdict = overall([*result.findings, *(check for _, _, check in result.parts())])
    if result.verdict == "pass" and gravest(evidence) == "skip":
        result.verdict = "error"
        result.findings.append(finding("error", "nothing_checked"))
    if sides.other_build and own.manifest.against:
        before = judge_variant(sides.other_build, resolve(sides.other_build))
        result.origin = _origin(result, before, on_build(own.name, own.manifest.against.ref))
    return result


def _check(step: Step, part: Judgement, lacking: Finding) -> Check:
    """`lacking` says why evidence is missing, which does not matter once a check has failed."""
    findings = [found for found in part.findings if found != UNFINISHED]
    if UNFINISHED in part.findings and part.verdict != "fail":
        findings = [found for found in findings if found.verdict == "error"] or [lacking]
    findings += part.follow_ups.get(gravest(findings), [])
    told = [found for found in findings if found != HELD]
    return step.result(verdict=gravest(findings), findings=told, **part.figures)


def _about_the_server(own: VariantFolder, sides: Sides) -> list[Finding]:
    findings = []
    if not own.state_file.exists():
        findings.append(Finding(verdict="error", kind="no_state", is_unfinished=True))
    if own.state.error:
        log = "" if own.manifest.base_url else f"its {own.failed_log.name}"
        if (own.run.path / (of_its_job := f"jobs/{own.name}.log")).exists():
            log += f" and {of_its_job}"
        if own.manifest.against and _is_the_only_one_to_crash(own, sides.other_build):
            label = on_build(own.name, own.manifest.against.ref)
            findings.append(finding("fail", CRASH, cause=own.state.error, log=log, against=label))
        else:
            findings.append(finding("error", "server_error", cause=own.state.error, log=log))
    for file, count in own.lost_lines().items():
        findings.append(finding("error", "lines_lost", file=file, count=count))
    for cause in own.state.earlier_errors:
        findings.append(finding("warn", "earlier_error", cause=cause))
    if own.state.stopped:
        findings.append(finding("note", "ended_early", why=own.state.stopped))
    return findings


def _is_the_only_one_to_crash(own: VariantFolder, theirs: VariantFolder | None) -> bool:
    """Say whether our server crashed at a point that the other build's got safely past."""
    if own.state.crashed_in is None or not (theirs and theirs.is_whole):
        return False
    has_served = bool(theirs.state.command or theirs.state.resolved) and not theirs.state.error
    has_got_past = bool(theirs.state.done) and set(theirs.state.done) >= set(own.state.crashed_in)
    return has_served and has_got_past and not theirs.state.stopped


def _typed_differently(own: VariantFolder) -> dict[str, object]:
    both = []
    for side in (VariantFolder(own.run, own.manifest, own.manifest.settings.baseline), own):
        variables = {f"${name}": value for name, value in side.variant.env.items()}
        both.append({"model": side.model, "command": side.launcher} | side.variant.args | variables)
    return {key: ours for key, (_, ours) in diff.changes(*both).items()}


def _origin(ours: VariantResult, theirs: VariantResult, label: str) -> str | None:
    """Say whether the change brought the variant's fault, inherited it, or fixed it."""
    if ours.verdict == "error":
        return "inherited" if ours.lead("error") in theirs.findings else None
    if ours.crash:
        return "brought"
    before = {(kind, name): check for kind, name, check in theirs.parts()}
    origin = None
    for kind, name, check in ours.parts():
        earlier = before.get((kind, name))
        for one in check.findings:
            if one.verdict == "fail" and one.facts.get("against") == label:
                return "brought"
            if one.verdict == "fail" and earlier and earlier.verdict in ("pass", "warn", "fail"):
                if not _has_such_a_fault(earlier, one):
                    return "brought"
                origin = "inherited"
            if one.kind == "fails_alike":
                origin = "inherited"
    if not origin and ours.verdict == "pass" and theirs.verdict == "fail":
        return "fixed"
    return origin


def _has_such_a_fault(check: Check, fault: Finding) -> bool:
    """Say whether a check fails in this way. On a GPU, the size differs with every launch."""
    return any((one.verdict, one.kind) == ("fail", fault.kind) for one in check.findings)
