"""The cache of the other build's answers, which saves one side of each later run with --against."""

import contextlib
import functools
import shutil
from collections.abc import Iterator
from pathlib import Path

from graphgate.common import cache, files
from graphgate.plan import Plan
from graphgate.runner import fingerprints, watching
from graphgate.runner.resuming import identity
from graphgate.store.folder import RunFolder
from graphgate.store.records import FORMAT, Manifest
from graphgate.store.variant_folder import VariantFolder


@contextlib.contextmanager
def cached(folder: RunFolder, manifest: Manifest, plan: Plan) -> Iterator[None]:
    """Start the folder off with what earlier runs were told, and keep what this one adds.

    Each variant has an entry of its own. Each run works on a copy, so none waits for another.
    """
    entries = _entries(manifest)
    variants = VariantFolder.all_in(folder, manifest)
    is_resumed = folder.holds_a_run and _entries(folder.manifest()) == entries
    if not is_resumed:
        shutil.rmtree(folder.path, ignore_errors=True)
        for name, variant in variants.items():
            _fetch(entries[name], variant)
    hashes_before = {name: files.digest_of_folder(variants[name].path) for name in variants}
    yield
    _remove_what_the_run_has(folder, variants)
    grown = []
    for name, variant in variants.items():
        if files.digest_of_folder(variant.path) != hashes_before[name]:
            grown.append(name)
    with contextlib.suppress(OSError):  # a cache that can't be written only costs time
        # If a file changed under the servers, there is no telling which one they read.
        if grown and fingerprints.take(plan) == manifest.servers:
            for name in grown:
                cache.store(entries[name], functools.partial(files.copy_plain, variants[name].path))
        for entry in entries.values():
            cache.mark_used(entry)


def _fetch(entry: Path, variant: VariantFolder) -> None:
    """Copy an entry to a variant's folder, if it is whole and has the marks that are needed."""
    with contextlib.suppress(OSError):  # another run may be replacing it
        files.copy_plain(entry, variant.path)
    if not (cache.is_whole(variant.path) and watching.has_the_marks(variant)):
        shutil.rmtree(variant.path, ignore_errors=True)
    variant.reload()


def _remove_what_the_run_has(folder: RunFolder, variants: dict[str, VariantFolder]) -> None:
    """Delete the other build's copies of the questions and requests, which the run itself holds."""
    shutil.rmtree(folder.path / "questions", ignore_errors=True)
    shutil.rmtree(folder.path / "images", ignore_errors=True)
    for variant in variants.values():
        if not variant.manifest.only_the_change:  # there, the oracle may yet be asked about them
            shutil.rmtree(variant.path / "requests", ignore_errors=True)


def _entries(manifest: Manifest) -> dict[str, Path]:
    """Return each variant's place in the cache, whose name is a hash of all that it depends on.

    An entry has no run.json to give its format, so the format is a part of that name.
    """
    settings = identity(manifest)
    del settings["variants run"]  # a variant's answers do not depend on which others ran beside it
    del settings["commit"]  # nor on anything of a commit but the code, which the fingerprint has
    entries = {}
    for name in manifest.steps:
        key: dict[str, object] = {"format": FORMAT, "settings": settings, "variant": name}
        if name in manifest.servers:
            key["server"] = manifest.servers[name].model_dump()
        if manifest.only_the_change:  # fewer requests are asked then
            key["only models"] = manifest.only_models
        # But for a change, the baseline is asked only what the others need, and no more is judged.
        if manifest.only_the_change and name == manifest.settings.baseline:
            key["asked for"] = sorted(manifest.steps)
        entries[name] = cache.folder() / "answers" / files.digest_of(key)
    return entries
