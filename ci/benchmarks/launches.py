"""How long a CPU suite takes, and how much memory, here and in another installation of graphgate.

    python ci/benchmarks/launches.py OUT [--other PYTHON] [--suite NAME] [--cores N]

A launch is timed from graphgate's "launching" to its "ready". Memory is the proportional set size
of all of the run's processes, which counts once the pages that forked servers share.
"""

import argparse
import contextlib
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil


def _watch_memory(process: subprocess.Popen[str], readings: list[int]) -> None:
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            top = psutil.Process(process.pid)
            everyone = [top, *top.children(recursive=True)]
            readings.append(sum(one.memory_full_info().pss for one in everyone))
        time.sleep(2)


def measure(python: str, suite: str, out: Path) -> str:
    command = [python, "-m", "graphgate", "run", suite, "--out", str(out)]
    started, began, launches, readings = time.monotonic(), dict[str, float](), [], [0]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as run:
        threading.Thread(target=_watch_memory, args=(run, readings), daemon=True).start()
        for line in run.stderr or ():
            if said := re.match(r"(\S+): (launching|ready)", line):
                seconds = time.monotonic() - began.setdefault(said[1], time.monotonic())
                launches += [f"{said[1]} {seconds:.1f} s"] if said[2] == "ready" else []
    total = f"{time.monotonic() - started:.0f} s | {max(readings) / 1e9:.1f} GB"
    return f"{run.returncode} | {', '.join(launches)} | {total}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--other", help="the Python of another installation")
    parser.add_argument("--suite", default="cpu-deepseek-v41")
    parser.add_argument("--cores", type=int, help="1 makes the launches follow one another")
    given = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: given.cores])
    print("| graphgate | Exit code | Launches | Whole run | Peak memory |")
    for name, python in {"other": given.other, "this": sys.executable}.items():
        if python:
            print(f"| {name} | {measure(python, given.suite, given.out / name)} |", flush=True)
