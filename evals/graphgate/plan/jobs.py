"""The Slurm job of a variant: its name, and its script."""

import hashlib
import shlex
import sys
from pathlib import Path

from graphgate.plan import Plan
from graphgate.suite.load import Variant
from graphgate.suite.values import ArgValue

OURS = (
    "job-name",
    "nodes",
    "ntasks",
    "ntasks-per-node",
    "output",
    "error",
    "array",
    "wrap",
    "wait",
)


def file(run: Path, variant: str, suffix: str) -> Path:
    return run.absolute() / "jobs" / f"{variant}.{suffix}"


def name(run: Path, variant: str) -> str:
    """By this a resumed run finds it again, even if it never learned the job's number."""
    return f"graphgate-{variant}-{hashlib.sha256(bytes(run.resolve())).hexdigest()[:8]}"


def script(plan: Plan, variant: Variant, run: Path) -> str:
    placed = plan.processes(variant)
    options: dict[str, ArgValue] = {
        "job-name": name(run, variant.name),
        "nodes": str(max(process.node for process in placed) + 1),
        "ntasks-per-node": "1",
        "output": str(file(run, variant.name, "log")).replace("%", "%%"),
        "no-requeue": True,  # --resume does that, and keeps the cause
    }
    given = plan.slurm or {}
    for_gpus = [key for key in given if "gpu" in key or "gpu" in f"{key == 'gres' and given[key]}"]
    most = max(process.first_gpu + process.gpus for process in placed)
    if plan.uses_gpus is False or not most:
        given = {key: value for key, value in given.items() if key not in for_gpus}
    elif plan.uses_gpus and not any(key.startswith(("gpus", "gres")) for key in for_gpus):
        options["gpus-per-node"] = str(most)
    lines = ["#!/bin/sh"]
    for key, value in (options | given).items():
        if value is True:
            lines.append(f"#SBATCH --{key}")
        elif value:
            text = ",".join(value) if isinstance(value, list) else value
            lines.append(f"#SBATCH --{key}={shlex.quote(text)}")
    orders = str(file(run, variant.name, "plan"))
    lines.append(shlex.join(["exec", sys.executable, "-P", "-m", "graphgate.runner.job", orders]))
    return "\n".join(lines) + "\n"
