"""Makes one run folder out of shards."""

import shutil
from collections.abc import Sequence

from graphgate.common import diff, files
from graphgate.errors import InputError, Place, Problem
from graphgate.store.fingerprint import differences
from graphgate.store.folder import SIDES, RunFolder
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder

_SHARED_PARTS = ("questions", "images", *SIDES)


def merge(
    shards: Sequence[RunFolder],
    out: RunFolder,
    expected: Sequence[str] = (),
    commit: str | None = None,
    *,
    same_checks: bool = True,
) -> None:
    """`expected` names the variants that must be there; by default, all that are not optional.

    `commit` is the one that all must be from; by default, the first shard's. With `same_checks`,
    each variant must have had every eval and suite-wide check that any other had.
    A shard that is missing, or that was made from another commit or with other settings, becomes
    a problem in the merged manifest, and so an `error`.
    """
    if not (present := [shard for shard in shards if shard.holds_a_run]):
        shards[0].manifest()  # raises, saying what is wrong with it
    if out.holds_a_run and not (out.path / ".merged").exists():
        raise InputError(Problem("already holds a run", Place(out.path), "choose another --out"))
    if any(shard.path.resolve() == out.path.resolve() for shard in shards):
        raise InputError(Problem("is one of the shards", Place(out.path), "choose another --out"))
    merged = present[0].manifest().model_copy(update={"steps": {}, "problems": [], "compared": []})
    merged.beside, merged.chosen, merged.guarded_by = [], [], None
    merged.commit = commit or merged.commit
    merged.problems += [f"the shard {s.path.name} holds no run" for s in shards if s not in present]
    with out.locked():
        out.remove_reports()
        for part in (*_SHARED_PARTS, "variants", "against") if out.holds_a_run else ():
            shutil.rmtree(out.path / part, ignore_errors=True)  # an earlier merge's
            (out.path / part).unlink(missing_ok=True)
        (out.path / ".merged").touch()
        for shard in present:
            _add(shard, merged, out)
        variants = merged.settings.variants
        for name in expected or [name for name in variants if not variants[name].optional]:
            if name not in variants:
                merged.problems.append(f"the suite has no variant {name}")
            elif name not in merged.steps:
                merged.steps[name] = []
                missing = VariantFolder(out, merged, name)
                missing.state.error = "its shard is missing"
                missing.save()
        if same_checks:
            _ask_the_same(merged)
        merged.steps = {name: merged.steps[name] for name in variants if name in merged.steps}
        out.save_manifest(merged)


def _ask_the_same(merged: Manifest) -> None:
    """Lists them for every variant, so that the judge finds those with no answers unfinished."""
    settings, records = merged.settings, dict(merged.settings.evals)
    for record in settings.variants.values():
        records |= record.evals or {}
    asked = {name for listed in merged.steps.values() for name in listed}
    for variant, listed in merged.steps.items():
        own, has = settings.variants[variant].evals, merged.evals_of.get(variant)
        for name in (*(settings.evals if has is None else has), *(settings.model_extra or ())):
            if name in asked and name not in listed:
                listed.append(name)
                if own is not None and name in records:
                    own[name] = records[name]


def _add(shard: RunFolder, merged: Manifest, out: RunFolder) -> None:
    manifest = shard.manifest()
    shared = merged.settings.evals.keys() & manifest.settings.evals.keys()
    conflicts = diff.describe(_shared_settings(merged, shared), _shared_settings(manifest, shared))
    conflicts += [f"{name} is in two shards" for name in manifest.steps if name in merged.steps]
    theirs = shard.against.manifest() if shard.against.holds_a_run else None
    earlier = out.against.manifest() if out.against.holds_a_run else None
    for first, second in ((merged, manifest), (earlier, theirs)):
        if first and second:
            conflicts += differences(first.servers, second.servers, between_machines=True)
    if conflicts:
        merged.problems.append(f"the shard {shard.path.name} was left out: {'; '.join(conflicts)}")
        return
    _take_in(shard, manifest, merged, out)
    if theirs:
        earlier = earlier or theirs.model_copy(update={"steps": {}})
        _take_in(shard.against, theirs, earlier, out.against)
        out.against.save_manifest(earlier)


def _take_in(shard: RunFolder, manifest: Manifest, merged: Manifest, out: RunFolder) -> None:
    """Its variants, but for those that the merged folder has already."""
    new = [name for name in manifest.steps if name not in merged.steps]
    for name in new:
        merged.steps[name] = manifest.steps[name]
        merged.settings.variants[name] = manifest.settings.variants[name]
        merged.evals_of[name] = manifest.evals_of.get(name)
    merged.settings.evals |= manifest.settings.evals
    merged.servers |= manifest.servers
    merged.compared = merged.compared + manifest.compared
    merged.only_the_change &= manifest.only_the_change
    merged.borrowed |= manifest.borrowed
    merged.unfinished |= manifest.unfinished
    merged.gates = max(merged.gates, manifest.gates)
    merged.notes = list(dict.fromkeys(merged.notes + manifest.notes))
    merged.problems = merged.problems + manifest.problems
    for part in (*_SHARED_PARTS, *(f"variants/{name}" for name in new)):
        files.copy_plain(shard.path / part, out.path / part)


def _shared_settings(manifest: Manifest, evals: set[str]) -> dict[str, object]:
    # A shard has a variant's own evals only if it ran that variant.
    settings = manifest.settings.model_dump(exclude={"variants": {"__all__": {"evals"}}})
    for side, build in (("engine", manifest.engine), ("against", manifest.against)):
        settings[side] = build and build.model_dump(include={"commit", "changes", "code"})
    settings["evals"] = {name: settings["evals"][name] for name in evals}
    return settings | {"commit": manifest.commit, "fast": manifest.fast, "change": manifest.change}
