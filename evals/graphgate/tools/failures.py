"""Remembers where a run that failed against another build is, for `bisect` to start from."""

import contextlib
import os
from pathlib import Path

from graphgate.common import cache, files
from graphgate.engine.builds import Build
from graphgate.errors import InputError
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.preflight.other_build import on_build
from graphgate.runner import fingerprints
from graphgate.runner.manifest import settings_of
from graphgate.store.fingerprint import differences
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result


def remember(result: Result, folder: Path) -> None:
    """Note the run's folder in the cache, if it failed against another build."""
    if result.verdict != "fail" or not (result.engine and result.against):
        return
    entry = _cache_entry(result.model, result.engine.code, result.against.code)
    with contextlib.suppress(OSError):  # then bisect only launches both ends again
        files.write_atomic(entry / "folder", os.fsencode(folder.absolute()))
        cache.mark_used(entry)


def recall(plan: Plan, good: Build) -> RunFolder | None:
    """Find a failed run of the plan's build against `good`, if all else is still as it was."""
    try:
        return _recall(plan, good)
    except (OSError, InputError):  # none was noted, or its folder has been deleted since
        return None


def _recall(plan: Plan, good: Build) -> RunFolder | None:
    bad = plan.builds.engine
    assert bad
    settings = settings_of(plan)
    entry = _cache_entry(settings.model, bad.record.code, good.record.code)
    folder = RunFolder(Path(os.fsdecode((entry / "folder").read_bytes())))
    stored = folder.manifest()
    if not (stored.engine and stored.engine.code == bad.record.code):
        return None
    if not (stored.against and stored.against.code == good.record.code):
        return None
    settings_then = stored.settings.model_dump(exclude={"versions"})
    if settings_then != settings.model_dump(exclude={"versions"}):
        return None
    servers_then = folder.against.manifest().servers
    servers_now = fingerprints.take(on_build(plan, Builds(good)))
    if differences(servers_then, servers_now):
        return None
    return folder


def _cache_entry(model: str, bad_code: str | None, good_code: str | None) -> Path:
    return cache.folder() / "failures" / files.digest_of([model, bad_code, good_code])
