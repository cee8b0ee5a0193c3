"""The one judge: from a run folder to its verdict. It knows no step by name."""

from collections import defaultdict

from graphgate.stats.comparison import correct_together
from graphgate.store.folder import RunFolder
from graphgate.store.records import AboutRun, Manifest
from graphgate.store.result import Finding, Result, finding, overall
from graphgate.store.sides import resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict import changed_lines, whole_change
from graphgate.verdict.variants import judge_variant


def judge(folder: RunFolder, manifest: Manifest | None = None) -> Result:
    """Raises InputError if a file is damaged."""
    manifest = manifest or folder.manifest()
    settings, variants, servers, families = manifest.settings, {}, [], defaultdict(list)
    for name, own in VariantFolder.all_in(folder, manifest).items():
        sides = resolve(own)
        variants[name] = judge_variant(own, sides)
        servers += [sides.baseline, own] if sides.baseline else [own]
        for key, scored in variants[name].evals.items():
            for comparison in scored.comparisons():
                families[key, comparison.against].append(comparison)
    for family in families.values():
        correct_together(family)
    findings = _about_the_run(manifest) + _mixed_servers(servers)
    reach = changed_lines.reach(folder, manifest, variants) if manifest.change else None
    all_pass = overall([*findings, *variants.values()]) == "pass"
    if reach and manifest.only_the_change:
        findings += whole_change.findings(manifest, reach, all_pass=all_pass)
    else:
        findings += _about_the_builds(manifest)
        if reach:
            has_no_other_lack = overall([*findings, *variants.values()]) == "pass"
            findings += changed_lines.of_a_suite(reach, all_pass=has_no_other_lack)
    reference = folder.reference() if settings.reference_hash else None
    live = [variant.sglang_version for variant in variants.values() if variant.sglang_version]
    return Result(
        verdict=overall([*findings, *variants.values()]),
        findings=findings,
        change=reach.counts() if reach else None,
        untested=all_pass and overall(findings) == "error",
        has_baseline=settings.baseline in manifest.steps or manifest.borrowed,
        model=settings.model,
        baseline=settings.baseline,
        reference_model=reference.model if reference else None,
        versions=settings.versions | ({"sglang": live[0]} if live else {}),
        variants=variants,
        notes=manifest.notes + manifest.problems,
        **manifest.model_dump(include=AboutRun.model_fields.keys() - {"notes"}),
    )


def _about_the_run(manifest: Manifest) -> list[Finding]:
    findings = [finding("error", "not_merged", problem=problem) for problem in manifest.problems]
    if not (manifest.steps or (manifest.scope and manifest.change)):
        findings.append(finding("error", "no_variant"))
    if manifest.unfinished:
        findings.append(finding("error", "class_unfinished"))
    return findings


def _mixed_servers(variants: list[VariantFolder]) -> list[Finding]:
    """Only its own PYTHONPATH, command or model says that a variant is meant to run another."""
    groups: dict[tuple[object, ...], dict[str, str]] = defaultdict(dict)
    for own in variants:
        path = own.variant.env.get("PYTHONPATH"), *(own.variant.launcher or ())
        if version := own.state.sglang_version:
            groups["mixed_engines", path][own.name] = version
        if revision := own.state.resolved.get("revision"):
            groups["mixed_weights", own.model, own.variant.args.get("revision")][own.name] = (
                revision
            )
    mixed = {key: seen for key, seen in groups.items() if len(set(seen.values())) > 1}
    return [finding("error", str(key[0]), versions=seen) for key, seen in mixed.items()]


def _about_the_builds(manifest: Manifest) -> list[Finding]:
    ours, theirs = manifest.engine, manifest.against
    if not (ours and theirs):
        return []
    is_same_code = ours.code is not None and ours.code == theirs.code
    parts = ours.not_covered(theirs)
    if parts:
        return [finding("error" if is_same_code else "warn", "not_covered", parts=parts)]
    return [finding("warn", "same_code", against=theirs.ref)] if is_same_code else []
