"""Makes a twin before its first launch, as plans and fingerprints read its files."""

import asyncio
import importlib.util
import sys
from pathlib import Path

from graphgate.common import cache
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.engine import builds, packages, releases
from graphgate.launch.process import run_to_end
from graphgate.twins.twin import Twin

NEEDS_TORCH = "it needs torch, which comes with the extra `cpu`, and SGLang's transformers"


def has_torch(supplied: Path | None) -> bool:
    """Say whether torch and transformers are installed, or are among these supplied packages."""
    for name in ("torch", "transformers"):
        if not (importlib.util.find_spec(name) or (supplied and (supplied / name).is_dir())):
            return False
    return True


def packages_with_no_build() -> Path | None:
    """Supply what the lead release requires, where no SGLang has brought transformers."""
    if has_torch(None) or not importlib.util.find_spec("torch"):
        return None
    release = builds.resolve(f"sglang=={releases.LEAD}", None)
    return packages.supply(packages.unmet(release.requires, on_gpus=False).supplied)


def make(twin: Twin, supplied: Path | None = None) -> str | None:
    """Make a twin unless it is in the cache. Return why there can be no such twin."""
    if not has_torch(supplied):
        return NEEDS_TORCH
    folder = twin.folder
    if not cache.is_whole(folder):
        HEARTBEAT.doing = f"making {twin.name}"
        command = [sys.executable, "-m", "graphgate_cpu.make", twin.name]
        output = asyncio.run(run_to_end(command, packages.over(supplied, {})))
        if not cache.is_whole(folder):
            return output.cause
    cache.mark_used(folder)
    return None
