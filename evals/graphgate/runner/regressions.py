"""Runs a variant's paired CPU regressions before its launch, so that a known bug costs no GPU."""

import asyncio
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from graphgate.launch.process import Tree
from graphgate.store.records import RegressionRun

_TIMEOUT_SECONDS = 600


async def run_file(path: Path, env: Mapping[str, str], cwd: Path) -> RegressionRun:
    command = [sys.executable, "-P", "-m", "graphgate.registry.worker", "run", str(path)]
    with tempfile.TemporaryDirectory() as scratch:
        tree = await Tree.start(
            command, {**env, "CUDA_VISIBLE_DEVICES": ""}, Path(scratch, "log"), cwd
        )
        try:
            await asyncio.wait_for(tree.wait(), _TIMEOUT_SECONDS)
        except TimeoutError:
            return RegressionRun(errors=[f"it took over {_TIMEOUT_SECONDS} s"])
        finally:
            await tree.stop()
        lines = [line for line in tree.lines() if line.strip()] or ["no output"]
    for line in reversed(lines):
        try:
            if line.startswith('{"passed"'):
                return RegressionRun.model_validate_json(line)
        except ValidationError:
            break
    return RegressionRun(errors=[lines[-1][:300]])
