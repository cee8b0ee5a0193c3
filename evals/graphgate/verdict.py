"""The one judge: from a run folder to its verdict. It knows no step by name."""

from collections import defaultdict
from collections.abc import Iterator

from graphgate.engine import memory_log
from graphgate.steps import all_steps
from graphgate.steps.step import Step
from graphgate.store.corner import Corner
from graphgate.store.folder import RunFolder
from graphgate.store.records import Manifest, VariantRecord
from graphgate.store.result import Check, Finding, Result, VariantResult, Verdict, finding, gravest

_NOT_NEEDED = finding("skip", "not_needed")


def judge(folder: RunFolder) -> Result:
    """Raises InputError if a file is damaged."""
    manifest, steps = folder.manifest(), all_steps()
    settings = manifest.settings
    variants = {name: _variant(Corner(folder, manifest, name), steps) for name in manifest.steps}
    for step in steps:
        step.compare(variants)
    findings = [*_doubts(folder, manifest), *_mixed_engines(manifest, variants)]
    live = [variant.sglang_version for variant in variants.values() if variant.sglang_version]
    return Result(
        verdict=_overall([*findings, *variants.values()]),
        findings=findings,
        suite=manifest.suite,
        model=settings.model,
        baseline=settings.baseline,
        commit=manifest.commit,
        versions=settings.versions | ({"sglang": live[0]} if live else {}),
        variants=variants,
        weights_estimate=manifest.weights_estimate,
        notes=manifest.notes + manifest.problems,
    )


def unfinished(corner: Corner) -> Finding:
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
            lent = Corner(folder, manifest, name).baseline()
            if not (lent and lent.state_file.exists()) or lent.lost_lines():
                yield finding("error", "file_lost", file="replies that it borrowed, in baseline/")
                return


def _mixed_engines(manifest: Manifest, variants: dict[str, VariantResult]) -> Iterator[Finding]:
    """Only a PYTHONPATH of its own says that a variant is meant to run on another SGLang."""
    by_path: dict[str | None, dict[str, str]] = defaultdict(dict)
    for name, variant in variants.items():
        if variant.sglang_version:
            path = manifest.settings.variants[name].env.get("PYTHONPATH")
            by_path[path][name] = variant.sglang_version
    for versions in by_path.values():
        if len(set(versions.values())) > 1:
            yield finding("error", "mixed_engines", versions=versions)


def _variant(corner: Corner, steps: list[Step]) -> VariantResult:
    state, settings = corner.state, corner.manifest.settings
    result = VariantResult(
        verdict="error",
        findings=list(_about_the_server(corner)),
        command=state.command,
        sglang_version=state.sglang_version,
        differs=_differs(corner.variant, settings.variants[settings.baseline]),
        memory=memory_log.of_file(corner.log, state.device_bytes),
        notes=list(state.notes),
    )
    listed = [step for step in steps if step.listed(corner)]
    lacking = unfinished(corner)
    evidence: list[Check] = []
    for step in listed:
        outcome = step.judge(corner, lacking)
        getattr(result, step.section).update(outcome.checks)
        result.findings += outcome.findings
        for field, value in outcome.fields.items():
            setattr(result, field, value)
        # A test class may ask for the proof of features alone.
        if not step.supporting or (corner.listed and all(s.supporting for s in listed)):
            evidence += outcome.checks.values()
        if outcome.ends(step, corner, lacking):
            lacking = _NOT_NEEDED
    checks = [check for _, _, check in result.parts()]
    result.verdict = _overall([*result.findings, *checks])
    if result.verdict == "pass" and gravest(evidence) == "skip":
        result.verdict = "error"
        result.findings.append(finding("error", "nothing_checked"))
    return result


def _about_the_server(corner: Corner) -> Iterator[Finding]:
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


def _differs(variant: VariantRecord, baseline: VariantRecord) -> dict[str, object]:
    ours, theirs = _flags_and_variables(variant), _flags_and_variables(baseline)
    return {key: ours.get(key) for key in ours | theirs if ours.get(key) != theirs.get(key)}


def _flags_and_variables(variant: VariantRecord) -> dict[str, object]:
    return {**variant.args, **{f"${name}": value for name, value in variant.env.items()}}
