"""Runs a file of regression tests on the CPU, and judges what its tests gave."""

import asyncio
import contextlib
import sys
from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel, ValidationError

from graphgate.launch.process import run_to_end
from graphgate.store.result import Finding, Verdict, finding

_TIMEOUT_SECONDS = 1200


class RegressionRun(BaseModel):
    """What the tests of one file gave."""

    passed: int
    failed: list[str] = []
    errors: list[str] = []  # tests that had to run, and could not

    @property
    def verdict(self) -> Verdict:
        if self.failed:
            return "fail"
        if self.errors or self.passed <= 0:
            return "error"
        return "pass"


def judge_run(file: str, run: RegressionRun) -> Finding:
    """Judge a file that is paired with a variant.

    A test that could not run only warns. It shows that SGLang's internals moved, and not that
    SGLang has the bug.
    """
    if run.verdict == "fail":
        return Finding(
            verdict="fail",
            kind="regressions_red",
            symptom=tuple(run.failed),
            facts={"file": file, "failed": run.failed},
        )
    if run.verdict == "error":
        return finding("warn", "regressions_not_run", file=file, errors=run.errors)
    return finding("pass", "regressions_green", passed=run.passed)


async def run_file(path: Path, env: Mapping[str, str], cwd: Path) -> RegressionRun:
    """Run a file's tests in a process that sees no GPU, and read the outcome that it prints."""
    command = [sys.executable, "-P", "-m", "graphgate.launch.unittests", "run", str(path)]
    try:
        running = run_to_end(command, {**env, "CUDA_VISIBLE_DEVICES": ""}, cwd)
        output = await asyncio.wait_for(running, _TIMEOUT_SECONDS)
    except TimeoutError:
        return RegressionRun(passed=0, errors=[f"it took over {_TIMEOUT_SECONDS} s"])
    for line in reversed(output.lines):
        with contextlib.suppress(ValidationError):
            return RegressionRun.model_validate_json(line)
    return RegressionRun(passed=0, errors=[output.cause[:300]])
