"""Makes a twin before its first launch, as plans and fingerprints read its files."""

import asyncio
import importlib.util
import sys

from graphgate.common import cache
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.launch.process import run_to_end
from graphgate.model import tiny

NEEDS_TORCH = "it needs torch and transformers, which come with the extra `cpu`"


def has_torch() -> bool:
    return all(map(importlib.util.find_spec, ("torch", "transformers")))


def make(name: str) -> str | None:
    """Unless it is in the cache. Returns why there can be no such twin."""
    if not has_torch():
        return NEEDS_TORCH
    folder = tiny.folder(name)
    if not cache.is_whole(folder):
        HEARTBEAT.doing = f"making {name}"
        lines = asyncio.run(run_to_end([sys.executable, "-m", "graphgate_cpu.twins", name], {}))
        if not cache.is_whole(folder):
            return lines[-1]
    cache.mark_used(folder)
    return None
