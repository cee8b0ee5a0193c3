"""The Slurm job of a variant: its name, and its script."""

import hashlib
import shlex
import sys
from pathlib import Path

from graphgate.plan.outline import Outline
from graphgate.suite.load import Variant
from graphgate.suite.values import ArgValue

# The options of sbatch that graphgate sets, and a suite may not.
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
_CPUS_PER_GPU = 4
_GIB_PER_GPU = 32
_ALL_MEMORY = "0"
# Any option of a group takes the place of our default, as sbatch refuses most of them together.
_FOR_CPUS = ("cpus-per-task", "cpus-per-gpu", "mincpus", "tres-per-task")
_FOR_MEMORY = ("mem", "mem-per-cpu", "mem-per-gpu")


def file(run: Path, variant: str, suffix: str) -> Path:
    """Return the path of a file that belongs to a variant's job, such as its log."""
    return run.absolute() / "jobs" / f"{variant}.{suffix}"


def name(run: Path, variant: str) -> str:
    """Name a job so that a resumed run finds it, even if it never learned the job's number."""
    return f"graphgate-{variant}-{hashlib.sha256(bytes(run.resolve())).hexdigest()[:8]}"


def script(outline: Outline, variant: Variant, run: Path) -> str:
    """Write the job's script. It has the suite's secrets, so hide them before it is shown."""
    options: dict[str, ArgValue] = {
        "job-name": name(run, variant.name),
        "nodes": str(max(process.node for process in outline.processes(variant)) + 1),
        "ntasks-per-node": "1",
        "output": str(file(run, variant.name, "log")).replace("%", "%%"),
        "no-requeue": True,  # --resume does that, and keeps the cause
    }
    options |= defaults(outline, variant)
    options |= _given(outline, variant)
    lines = ["#!/bin/sh"]
    for key, value in options.items():
        if value is True:
            lines.append(f"#SBATCH --{key}")
        elif value:
            text = ",".join(value) if isinstance(value, list) else value
            lines.append(f"#SBATCH --{key}={shlex.quote(text)}")
    orders = str(file(run, variant.name, "plan"))
    lines.append(shlex.join(["exec", sys.executable, "-P", "-m", "graphgate.runner.job", orders]))
    return "\n".join(lines) + "\n"


def defaults(outline: Outline, variant: Variant) -> dict[str, str]:
    """Choose the GPUs, CPUs and memory of a server on GPUs, as far as the suite leaves them open.

    Slurm's own default is one CPU, and often only that CPU's share of the memory.
    """
    given = _given(outline, variant)
    asks_for_gpus = any(_asks_for_gpus(key, value) for key, value in given.items())
    needed = _gpus_on_the_fullest_node(outline, variant)
    if not (needed and (outline.uses_gpus or asks_for_gpus)):
        return {}
    options = {}
    if not asks_for_gpus:
        options["gpus-per-node"] = str(needed)
    gpus = outline.gpus_per_node or needed
    has_whole_nodes = given.get("exclusive") is True  # with all their CPUs, but not their memory
    if given.keys().isdisjoint(_FOR_CPUS) and not has_whole_nodes:
        options["cpus-per-task"] = str(_CPUS_PER_GPU * gpus)
    if given.keys().isdisjoint(_FOR_MEMORY):
        options["mem"] = _ALL_MEMORY if has_whole_nodes else f"{_GIB_PER_GPU * gpus}G"
    return options


def _given(outline: Outline, variant: Variant) -> dict[str, ArgValue]:
    """Return the suite's options, without those about GPUs if this variant uses none."""
    may_use_gpus = outline.uses_gpus is not False and _gpus_on_the_fullest_node(outline, variant)
    given = {}
    for key, value in (outline.slurm or {}).items():
        if may_use_gpus or not ("gpu" in key or _asks_for_gpus(key, value)):
            given[key] = value
    return given


def _asks_for_gpus(key: str, value: ArgValue) -> bool:
    return key.startswith("gpus") or (key == "gres" and "gpu" in str(value))


def _gpus_on_the_fullest_node(outline: Outline, variant: Variant) -> int:
    return max(process.first_gpu + process.gpus for process in outline.processes(variant))
