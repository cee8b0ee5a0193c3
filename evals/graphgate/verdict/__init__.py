"""The one judge: from a run folder to its verdict. It knows no step by name."""

from collections import defaultdict

from graphgate.stats.comparison import correct_together
from graphgate.store import request_fields
from graphgate.store.folder import RunFolder
from graphgate.store.records import AboutRun, Manifest
from graphgate.store.result import Comparison, Result, VariantResult, finding, overall
from graphgate.store.sides import resolve
from graphgate.store.variant_folder import VariantFolder
from graphgate.verdict import changed_lines, whole_change, whole_run
from graphgate.verdict.variants import judge_variant


def judge(folder: RunFolder, manifest: Manifest | None = None) -> Result:
    """Judge a run: each of its variants, and then the run as a whole.

    `manifest` takes the place of the folder's run.json. Raises InputError if a file is damaged.
    """
    manifest = manifest or folder.manifest()
    variants: dict[str, VariantResult] = {}
    servers: list[VariantFolder] = []  # with a baseline that was borrowed from another run
    for name, variant in VariantFolder.all_in(folder, manifest).items():
        sides = resolve(variant)
        variants[name] = judge_variant(variant, sides)
        if sides.baseline:
            servers.append(sides.baseline)
        servers.append(variant)
    _correct_p_values(variants)

    findings = whole_run.missing_parts(manifest) + whole_run.mixed_servers(servers)
    has_passed_so_far = overall([*findings, *variants.values()]) == "pass"
    reach = None
    if manifest.change:
        reach = changed_lines.reach(folder, manifest, variants)
    if reach and manifest.only_the_change:
        findings += whole_change.findings(manifest, reach, all_pass=has_passed_so_far)
    else:
        findings += whole_run.about_the_builds(manifest)
        if reach:
            all_pass = overall([*findings, *variants.values()]) == "pass"
            findings += changed_lines.of_a_suite(reach, all_pass=all_pass)

    variants |= _skipped(manifest)
    settings = manifest.settings
    result = Result(
        verdict=overall([*findings, *variants.values()]),
        findings=findings,
        untested=has_passed_so_far and overall(findings) == "error",
        has_baseline=settings.baseline in manifest.steps or manifest.borrowed,
        model=settings.model,
        baseline=settings.baseline,
        reference_model=_reference_model(folder, manifest),
        versions=_versions(manifest, variants),
        variants=variants,
        fields_never_sent=request_fields.never_sent(servers),
        notes=manifest.notes + manifest.problems,
        **manifest.model_dump(include=AboutRun.model_fields.keys() - {"notes"}),
    )
    if reach:
        result.change = reach.counts()
    if reach and reach.is_recorded:
        result.lines_not_run = reach.not_run()
        for gap in reach.gaps():
            if not gap.is_removed:
                result.lines_with_gaps.setdefault(gap.file, []).append(gap.line)
        result.places_that_ran = reach.places()
    return result


def _skipped(manifest: Manifest) -> dict[str, VariantResult]:
    """Give a result to each variant that a rehearsal did not launch."""
    results = {}
    for name, equal in manifest.skipped.items():
        if name not in manifest.steps:  # another shard may have launched it
            why = finding("skip", "not_launched", equal=equal)
            results[name] = VariantResult.of(why, command=[], sglang_version=None, differs={})
    return results


def _correct_p_values(variants: dict[str, VariantResult]) -> None:
    """Correct the p-values of the variants that were compared on one eval with one side."""
    families: dict[tuple[str, object], list[Comparison]] = defaultdict(list)
    for variant in variants.values():
        for name, scored in variant.evals.items():
            for comparison in scored.comparisons():
                if comparison.side != "build":  # there, each variant has a side of its own
                    families[name, comparison.side].append(comparison)
    for family in families.values():
        correct_together(family)


def _reference_model(folder: RunFolder, manifest: Manifest) -> str | None:
    """Return the model that the run's reference was recorded on, if the run has one."""
    if not manifest.settings.reference_hash:
        return None
    reference = folder.reference()
    if not reference:
        return None
    return reference.model


def _versions(manifest: Manifest, variants: dict[str, VariantResult]) -> dict[str, str | None]:
    """Return the packages' versions. That of SGLang is from the first server that gave one."""
    for variant in variants.values():
        if variant.sglang_version:
            return manifest.settings.versions | {"sglang": variant.sglang_version}
    return manifest.settings.versions
