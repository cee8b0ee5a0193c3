"""One variant's verdict: each step's `judge`, and its `compare` with each side."""

from graphgate.common import diff
from graphgate.engine import memory_log
from graphgate.engine.settings import canonical
from graphgate.steps import all_steps
from graphgate.steps.step import HELD, UNFINISHED, WHOLE_VARIANT, Judgement, Step
from graphgate.store.result import Check, Finding, VariantResult, finding, gravest, overall
from graphgate.store.sides import Sides, on_build, resolve
from graphgate.store.variant_folder import VariantFolder

_FAILS = 2


def judge_step(step: Step, own: VariantFolder, sides: Sides) -> dict[str, Judgement]:
    alone = step.judge(own)
    compared: dict[str, list[Judgement]] = {name: [] for name in alone}
    shared: dict[str, str] = {}  # the checks that fail on the other build in the very same way
    for side in sides.usable:
        comparisons = step.compare(own, side)
        theirs: dict[str, int] = {}
        if comparisons and side.role == "build" and sides.other_build:
            theirs = _broken_there(step, own, sides.other_build)
        for name, part in comparisons.items():
            so_far = alone[name].combined(compared[name])
            if so_far.verdict != "error" and _how_broken(so_far) < theirs.get(name, 0):
                fixed = finding("pass", "unlike_a_broken_build", against=side.label)
                part.findings = [fixed if f.facts.get("either_side") else f for f in part.findings]
            elif part.verdict == "pass" and theirs.get(name) == _FAILS:
                shared[name] = side.label
            # What the change brought is told before a fault that the other build has too.
            is_news = part.verdict == "fail" and theirs.get(name) == _FAILS
            compared[name].insert(0 if is_news else len(compared[name]), part)
    judged = {name: part.combined(compared[name]) for name, part in alone.items()}
    for name, label in shared.items() if own.manifest.only_the_change else ():
        if judged[name].verdict == "fail":
            others = [found for found in judged[name].findings if found.verdict != "fail"]
            judged[name].findings = [*others, finding("warn", "fails_alike", against=label)]
    return judged


def _how_broken(part: Judgement) -> int:
    """Between 0 and _FAILS lies one that has only a fault which SGLang is known to have."""
    return (
        _FAILS
        if part.verdict == "fail"
        else any(one.facts.get("is_known") for one in part.findings)
    )


def _broken_there(step: Step, own: VariantFolder, theirs: VariantFolder) -> dict[str, int]:
    """How far the other build is no measure on each check. Drift can't tell which side is wrong.

    If our baseline is compared with that build, and this variant with our baseline, then one fail
    there is enough to rule out all of the step's checks.
    """
    there = judge_step(step, theirs, resolve(theirs)) if step.listed(theirs) else {}
    broken = {name: _how_broken(part) for name, part in there.items()}
    has_baseline = not own.is_baseline and own.manifest.settings.baseline in own.manifest.compared
    return dict.fromkeys(there, max(broken.values(), default=0)) if has_baseline else broken


def ends_variant(step: Step, own: VariantFolder, judged: dict[str, Judgement]) -> bool:
    """Whether the step has found what makes the later ones not worth their time."""
    ending = step.ends_variant(own.manifest.fast)
    findings = [found for part in judged.values() for found in part.findings]
    return any(found.verdict in ending and found != UNFINISHED for found in findings)


def judge_variant(own: VariantFolder, sides: Sides) -> VariantResult:
    state = own.state
    result = VariantResult(
        verdict="error",
        findings=_about_the_server(own) + sides.problems,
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
    if sides.baseline:
        typed = set(map(canonical, result.differs))
        for flag, values in diff.changes(sides.baseline.state.resolved, state.resolved).items():
            if flag not in typed and state.resolved and sides.baseline.state.resolved:
                result.resolved[flag] = values[1]
    listed = [step for step in all_steps() if step.listed(own)]
    lacking = finding("error", "unfinished", why=state.error or state.stopped)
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


def _about_the_server(own: VariantFolder) -> list[Finding]:
    findings = []
    if not own.state_file.exists():
        findings.append(finding("error", "no_state"))
    if own.state.error:
        log = "" if own.manifest.base_url else f"its {own.failed_log.name}"
        if (own.run.path / (of_its_job := f"jobs/{own.name}.log")).exists():
            log += f" and {of_its_job}"
        findings.append(finding("error", "server_error", cause=own.state.error, log=log))
    for file, count in own.lost_lines().items():
        findings.append(finding("error", "lines_lost", file=file, count=count))
    for cause in own.state.earlier_errors:
        findings.append(finding("warn", "earlier_error", cause=cause))
    if own.state.stopped:
        findings.append(finding("note", "ended_early", why=own.state.stopped))
    return findings


def _typed_differently(own: VariantFolder) -> dict[str, object]:
    both = []
    for side in (VariantFolder(own.run, own.manifest, own.manifest.settings.baseline), own):
        variables = {f"${name}": value for name, value in side.variant.env.items()}
        both.append({"model": side.model, "command": side.launcher} | side.variant.args | variables)
    return {key: ours for key, (_, ours) in diff.changes(*both).items()}


def _origin(ours: VariantResult, theirs: VariantResult, label: str) -> str | None:
    """Whether the change brought the variant's fault, inherited it, or fixed it."""
    if ours.verdict == "pass":
        return "fixed" if theirs.verdict == "fail" else None
    if ours.verdict == "error":
        return "inherited" if ours.lead("error") in theirs.findings else None
    before, origin = {(kind, name): check.verdict for kind, name, check in theirs.parts()}, None
    for kind, name, check in ours.parts():
        blamed = [found.facts.get("against") for found in check.findings if found.verdict == "fail"]
        if blamed and (label in blamed or before.get((kind, name)) in ("pass", "warn")):
            return "brought"
        if blamed and before.get((kind, name)) == "fail":
            origin = "inherited"
    return origin
