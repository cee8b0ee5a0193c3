"""The cache of the other build's answers, which saves one side of each later run with --against."""

import contextlib
import shutil
from collections.abc import Iterator

from graphgate.common import cache, files
from graphgate.plan import Plan
from graphgate.runner import fingerprints
from graphgate.runner.resuming import identity
from graphgate.store.folder import RunFolder
from graphgate.store.records import Manifest


@contextlib.contextmanager
def cached(folder: RunFolder, manifest: Manifest, plan: Plan) -> Iterator[None]:
    """Starts the folder off with what an earlier run was told, and keeps what this one adds.

    Each run works on a copy, so none waits for another.
    """
    entry = cache.folder() / "answers" / _key(manifest)
    if not (folder.holds_a_run and _key(folder.manifest()) == entry.name):
        shutil.rmtree(folder.path, ignore_errors=True)
        with contextlib.suppress(OSError):  # another run may be replacing it
            files.copy_plain(entry, folder.path)
        if not cache.is_whole(folder.path):
            shutil.rmtree(folder.path, ignore_errors=True)
    yield
    with contextlib.suppress(OSError):  # a cache that can't be written only costs time
        # If a file changed under the servers, there is no telling which one they read.
        if fingerprints.take(plan) == manifest.servers:
            cache.store(entry, lambda draft: folder.copy_to(RunFolder(draft), manifest.steps))
        cache.mark_used(entry)
    for copy in ("questions", "images", *(f"variants/{name}/requests" for name in manifest.steps)):
        shutil.rmtree(folder.path / copy, ignore_errors=True)  # the run itself has them


def _key(manifest: Manifest) -> str:
    return files.digest_of([identity(manifest), manifest.model_dump(include={"servers"})])
