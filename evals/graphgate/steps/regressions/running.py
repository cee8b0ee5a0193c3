"""Runs one file of tests on the CPU, in a process of its own."""

import asyncio
import contextlib
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from graphgate.launch.process import Tree

_TIMEOUT_SECONDS = 1200


class RegressionRun(BaseModel):
    passed: int
    failed: list[str] = []  # assertions that did not hold
    errors: list[str] = []  # tests that could not run


async def run_file(path: Path, env: Mapping[str, str], cwd: Path) -> RegressionRun:
    command = [sys.executable, "-P", "-m", "graphgate.launch.unittests", "run", str(path)]
    with tempfile.TemporaryDirectory() as scratch:
        tree = await Tree.start(
            command, {**env, "CUDA_VISIBLE_DEVICES": ""}, Path(scratch, "log"), cwd
        )
        try:
            await asyncio.wait_for(tree.wait(), _TIMEOUT_SECONDS)
        except TimeoutError:
            return RegressionRun(passed=0, errors=[f"it took over {_TIMEOUT_SECONDS} s"])
        finally:
            await tree.stop()
        lines = [line for line in tree.lines() if line.strip()] or ["no output"]
    for line in reversed(lines):
        with contextlib.suppress(ValidationError):
            return RegressionRun.model_validate_json(line)
    return RegressionRun(passed=0, errors=[lines[-1][:300]])
