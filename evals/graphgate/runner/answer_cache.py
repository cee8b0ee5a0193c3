"""The cache of the other build's answers, which saves one side of each later run with --against."""

import contextlib
import functools
import shutil
from collections.abc import Iterator
from pathlib import Path

from graphgate.common import cache, files
from graphgate.plan import Plan
from graphgate.runner import fingerprints
from graphgate.runner.resuming import identity
from graphgate.store.folder import RunFolder
from graphgate.store.records import Manifest
from graphgate.store.variant_folder import VariantFolder


@contextlib.contextmanager
def cached(folder: RunFolder, manifest: Manifest, plan: Plan) -> Iterator[None]:
    """Starts the folder off with what earlier runs were told, and keeps what this one adds.

    Each variant has an entry of its own. Each run works on a copy, so none waits for another.
    """
    entries, variants = _entries(manifest), VariantFolder.all_in(folder, manifest)
    if not (folder.holds_a_run and _entries(folder.manifest()) == entries):
        shutil.rmtree(folder.path, ignore_errors=True)
        for name, own in variants.items():
            with contextlib.suppress(OSError):  # another run may be replacing it
                files.copy_plain(entries[name], own.path)
            if not cache.is_whole(own.path):
                shutil.rmtree(own.path, ignore_errors=True)
    before = {name: _content(own) for name, own in variants.items()}
    yield
    for copy in ("questions", "images", *(f"variants/{name}/requests" for name in variants)):
        shutil.rmtree(folder.path / copy, ignore_errors=True)  # the run itself has them
    new = [name for name, own in variants.items() if _content(own) != before[name]]
    with contextlib.suppress(OSError):  # a cache that can't be written only costs time
        # If a file changed under the servers, there is no telling which one they read.
        for name in new if new and fingerprints.take(plan) == manifest.servers else ():
            cache.store(entries[name], functools.partial(files.copy_plain, variants[name].path))
        for entry in entries.values():
            cache.mark_used(entry)


def _content(own: VariantFolder) -> str:
    return files.digest_of_folder(own.path)


def _entries(manifest: Manifest) -> dict[str, Path]:
    """A variant's answers do not depend on which others ran beside it.

    But for a change, the baseline is asked only what those others need, and no more may be judged.
    """
    shared, entries = identity(manifest) | {"variants run": None}, {}
    for name in manifest.steps:
        server = manifest.servers[name].model_dump() if name in manifest.servers else None
        is_for_others = manifest.only_the_change and name == manifest.settings.baseline
        key = [shared, name, server, sorted(manifest.steps) if is_for_others else None]
        entries[name] = cache.folder() / "answers" / files.digest_of(key)
    return entries
