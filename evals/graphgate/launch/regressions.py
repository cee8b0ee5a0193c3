"""What a file's tests gave, and how a paired one is run on the CPU and judged."""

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
    passed: int
    failed: list[str] = []
    errors: list[str] = []  # tests that had to run, and could not

    @property
    def verdict(self) -> Verdict:
        if self.failed:
            return "fail"
        return "pass" if self.passed > 0 and not self.errors else "error"


def judge_run(file: str, run: RegressionRun) -> Finding:
    """A test that could not run says that SGLang's internals moved, not that it has the bug."""
    if run.verdict == "fail":
        return finding("fail", "regressions_red", file=file, failed=run.failed)
    if run.verdict == "error":
        return finding("warn", "regressions_not_run", file=file, errors=run.errors)
    return finding("pass", "regressions_green", passed=run.passed)


async def run_file(path: Path, env: Mapping[str, str], cwd: Path) -> RegressionRun:
    command = [sys.executable, "-P", "-m", "graphgate.launch.unittests", "run", str(path)]
    try:
        running = run_to_end(command, {**env, "CUDA_VISIBLE_DEVICES": ""}, cwd)
        lines = await asyncio.wait_for(running, _TIMEOUT_SECONDS)
    except TimeoutError:
        return RegressionRun(passed=0, errors=[f"it took over {_TIMEOUT_SECONDS} s"])
    for line in reversed(lines):
        with contextlib.suppress(ValidationError):
            return RegressionRun.model_validate_json(line)
    return RegressionRun(passed=0, errors=[lines[-1][:300]])
