"""Remembers where a run that failed against another build is, for `bisect` to start from."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from graphgate.common import cache, files
from graphgate.engine.builds import Build
from graphgate.errors import InputError
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.runner import fingerprints
from graphgate.runner.manifest import settings_of
from graphgate.store.fingerprint import differences
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result


def _entry(model: str, ours: str | None, theirs: str | None) -> Path:
    return cache.folder() / "failures" / files.digest_of([model, ours, theirs])


def remember(result: Result, folder: Path) -> None:
    if result.verdict == "fail" and result.engine and result.against:
        entry = _entry(result.model, result.engine.code, result.against.code)
        with contextlib.suppress(OSError):  # then bisect only launches both ends again
            files.write_atomic(entry / "folder", os.fsencode(folder.absolute()))
            cache.mark_used(entry)


def recall(plan: Plan, good: Build) -> RunFolder | None:
    """A failed run of the plan's build against this one, if all else is still as it was."""
    assert plan.builds.engine
    codes, settings = (plan.builds.engine.record.code, good.record.code), settings_of(plan)
    with contextlib.suppress(OSError, InputError):
        path = (_entry(settings.model, *codes) / "folder").read_bytes()
        folder = RunFolder(Path(os.fsdecode(path)))
        then, its_good = folder.manifest(), folder.against.manifest()
        ends = tuple(build and build.code for build in (then.engine, then.against))
        but_versions = [one.model_dump(exclude={"versions"}) for one in (then.settings, settings)]
        servers = fingerprints.take(replace(plan, builds=Builds(good)))
        is_alike = ends == codes and but_versions[0] == but_versions[1]
        if is_alike and not differences(its_good.servers, servers):
            return folder
    return None
