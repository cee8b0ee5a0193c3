"""Makes one run folder out of shards."""

import shutil
from collections.abc import Sequence

from graphgate.common import diff
from graphgate.errors import InputError, Place, Problem
from graphgate.store.fingerprint import differences
from graphgate.store.folder import SHARED_BY_VARIANTS, RunFolder
from graphgate.store.formats import writing
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder

_SHARED_PARTS = ("questions", "images", *SHARED_BY_VARIANTS)
_MARK = ".merged"  # a folder with this file may be replaced by a later merge


def merge(
    shards: Sequence[RunFolder],
    out: RunFolder,
    expected: Sequence[str] = (),
    commit: str | None = None,
    *,
    same_checks: bool = True,
) -> None:
    """Copy the shards' variants into `out`, as one run.

    `expected` names the variants that must be there; by default, all that are not optional.
    `commit` is the one that all must be from; by default, the first shard's. With `same_checks`,
    each variant must have had every eval and suite-wide check that any other had.
    A shard that is missing, or that was made from another commit or with other settings, becomes
    a problem in the merged manifest, and so an `error`.
    """
    present = [shard for shard in shards if shard.holds_a_run]
    if not present:
        shards[0].manifest()  # raises, saying what is wrong with it
    _check_target(shards, out)
    merged = _without_variants(present[0].manifest())
    if commit:
        merged.commit = commit
    for shard in shards:
        if shard not in present:
            merged.problems.append(f"the shard {shard.path.name} holds no run")
    with out.locked():
        _start_afresh(out)
        for shard in present:
            _add(shard, merged, out)
        _add_missing_variants(expected, merged, out)
        if same_checks:
            _ask_the_same(merged)
        in_suite_order = [name for name in merged.settings.variants if name in merged.steps]
        merged.steps = {name: merged.steps[name] for name in in_suite_order}
        out.save_manifest(merged)


def _check_target(shards: Sequence[RunFolder], out: RunFolder) -> None:
    """Refuse to merge into a folder whose answers would be lost."""
    if out.holds_a_run and not (out.path / _MARK).exists():
        raise InputError(Problem("already holds a run", Place(out.path), "choose another --out"))
    if any(shard.path.resolve() == out.path.resolve() for shard in shards):
        raise InputError(Problem("is one of the shards", Place(out.path), "choose another --out"))


def _without_variants(first: Manifest) -> Manifest:
    """Return a shard's manifest without all that is true of that shard alone."""
    cleared: dict[str, object] = {"steps": {}, "problems": [], "compared": []}
    cleared |= {"beside": [], "chosen": [], "guarded_by": None}
    return first.model_copy(update=cleared)


def _start_afresh(out: RunFolder) -> None:
    """Remove what an earlier merge left in the folder, and mark it as a merge's."""
    out.remove_reports()
    if (out.path / _MARK).exists():
        for part in ("run.json", *_SHARED_PARTS, "variants", "against"):
            shutil.rmtree(out.path / part, ignore_errors=True)
            (out.path / part).unlink(missing_ok=True)
    (out.path / _MARK).touch()


def _add_missing_variants(expected: Sequence[str], merged: Manifest, out: RunFolder) -> None:
    """Give an error to each expected variant that no shard had."""
    variants = merged.settings.variants
    if not expected:
        expected = [name for name in variants if not variants[name].optional]
    for name in expected:
        if name not in variants:
            merged.problems.append(f"the suite has no variant {name}")
        elif name not in merged.steps and name not in merged.skipped:
            merged.steps[name] = []
            missing = VariantFolder(out, merged, name)
            missing.state.error = "its shard is missing"
            missing.save()


def _ask_the_same(merged: Manifest) -> None:
    """List each check that any variant was asked for all the others whose suite has it too.

    The judge then finds those with no answers unfinished.
    """
    settings = merged.settings
    eval_records = dict(settings.evals)
    for variant_record in settings.variants.values():
        eval_records |= variant_record.evals or {}
    asked = set()
    for listed in merged.steps.values():
        asked.update(listed)
    other_steps = list(settings.model_extra or {})
    for variant, listed in merged.steps.items():
        evals_of_its_own = settings.variants[variant].evals
        evals_in_suite = merged.evals_of.get(variant, list(settings.evals))
        for name in evals_in_suite + other_steps:
            if name not in asked or name in listed:
                continue
            listed.append(name)
            if evals_of_its_own is not None and name in eval_records:
                evals_of_its_own[name] = eval_records[name]


def _add(shard: RunFolder, merged: Manifest, out: RunFolder) -> None:
    """Take in a shard and its run on the other build, or record why it does not belong."""
    manifest = shard.manifest()
    conflicts = _conflicts(merged, manifest)
    if shard.against.holds_a_run and out.against.holds_a_run:
        conflicts += _other_servers(out.against.manifest(), shard.against.manifest())
    if conflicts:
        merged.problems.append(f"the shard {shard.path.name} was left out: {'; '.join(conflicts)}")
        return
    _take_in(shard, manifest, merged, out)
    if not shard.against.holds_a_run:
        return
    other_build = shard.against.manifest()
    if out.against.holds_a_run:
        merged_other_build = out.against.manifest()
    else:
        merged_other_build = other_build.model_copy(update={"steps": {}})
    _take_in(shard.against, other_build, merged_other_build, out.against)
    out.against.save_manifest(merged_other_build)


def _conflicts(merged: Manifest, shard: Manifest) -> list[str]:
    """Describe all that keeps a shard from joining those that are merged so far."""
    evals = merged.settings.evals.keys() & shard.settings.evals.keys()
    conflicts = diff.describe(_shared_settings(merged, evals), _shared_settings(shard, evals))
    for name in shard.steps:
        if name in merged.steps:
            conflicts.append(f"{name} is in two shards")
    return conflicts + _other_servers(merged, shard)


def _other_servers(merged: Manifest, shard: Manifest) -> list[str]:
    return differences(merged.servers, shard.servers, between_machines=True)


def _shared_settings(manifest: Manifest, evals: set[str]) -> dict[str, object]:
    """Return what all shards must agree on, where they have these evals in common."""
    # A shard has a variant's own evals only if it ran that variant.
    settings = manifest.settings.model_dump(exclude={"variants": {"__all__": {"evals"}}})
    for side, build in (("engine", manifest.engine), ("against", manifest.against)):
        if build:
            settings[side] = build.model_dump(include={"commit", "changes", "code"})
    settings["evals"] = {name: settings["evals"][name] for name in evals}
    settings["twin_of"] = manifest.twin_of
    return settings | {"commit": manifest.commit, "fast": manifest.fast, "change": manifest.change}


def _take_in(shard: RunFolder, manifest: Manifest, merged: Manifest, out: RunFolder) -> None:
    """Copy a shard's variants, but for those that the merged folder has already."""
    parts = list(_SHARED_PARTS)
    for name in manifest.steps:
        if name in merged.steps:
            continue
        parts.append(f"variants/{name}")
        merged.steps[name] = manifest.steps[name]
        merged.settings.variants[name] = manifest.settings.variants[name]
        if name in manifest.evals_of:
            merged.evals_of[name] = manifest.evals_of[name]
    merged.settings.evals |= manifest.settings.evals
    merged.servers |= manifest.servers
    merged.skipped = merged.skipped | manifest.skipped
    merged.not_rehearsed = sorted({*merged.not_rehearsed, *manifest.not_rehearsed})
    merged.compared = merged.compared + manifest.compared
    merged.only_the_change &= manifest.only_the_change
    merged.borrowed |= manifest.borrowed
    merged.unfinished |= manifest.unfinished
    merged.gates = max(merged.gates, manifest.gates)
    merged.notes = list(dict.fromkeys(merged.notes + manifest.notes))
    merged.resume_notes = list(dict.fromkeys(merged.resume_notes + manifest.resume_notes))
    merged.problems = merged.problems + manifest.problems
    writing.copy_upgraded(shard.path, parts, out.path)
