"""Runs the real graphgate and sgl-eval commands, and measures them."""

import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Cost:
    exit_code: int
    seconds: float
    cpu_seconds: float  # helper processes included
    peak_bytes: int  # the sum of all its processes' RSS


def measure(program: str, *args: object) -> Cost:
    before, started, peak = os.times(), time.monotonic(), 0
    command = [str(Path(sys.executable).with_name(program)), *map(str, args)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        while child.poll() is None:
            with contextlib.suppress(psutil.Error):
                tree = [top := psutil.Process(child.pid), *top.children(recursive=True)]
                peak = max(peak, sum(process.memory_info().rss for process in tree))
            time.sleep(0.05)
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return Cost(child.returncode, time.monotonic() - started, cpu, peak)


def write_suite(folder: Path, name: str, **spec: object) -> Path:
    suite = {"model": "simulated", "preset": "none", "probes": "none", "evals": {name: spec}}
    (path := folder / "suite.yaml").write_text(json.dumps(suite))
    return path


def write_rows(path: Path, rows: list[dict[str, object]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def sgl_eval(url: str, data: Path, cap: int, out: Path) -> tuple[Cost, dict[str, bool]]:
    """Its cost, and its grades by question."""
    options = ["--base-url", f"{url}/v1", "--model", "simulated", "--max-tokens", cap]
    cost = measure("sgl-eval", "run", "gsm8k", *options, "--from-dataset", data, "--out-dir", out)
    rows = map(json.loads, next(out.glob("*/output-rs0.jsonl")).read_bytes().splitlines())
    return cost, {row["id"]: row["symbolic_correct"] for row in rows}
