"""How long a run on the CPU takes, and how much memory, here and in another installation.

    python ci/benchmarks/launches.py OUT [--other PYTHON] [--cores N] -- SUITE [OPTION...]

What follows `--` is given to `graphgate run`. A launch is timed from graphgate's "launching" to its
"ready". Memory is the proportional set size of all of the run's processes, which counts once the
pages that forked servers share.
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
    """Add a reading every few seconds, until the process has ended."""
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            top = psutil.Process(process.pid)
            tree = [top, *top.children(recursive=True)]
            readings.append(sum(member.memory_full_info().pss for member in tree))
        time.sleep(5)


def measure(python: str, words: list[str], out: Path) -> str:
    """Make one run, and return its cells of the table."""
    command = [python, "-m", "graphgate", "run", *words, "--out", str(out)]
    started = time.monotonic()
    launched_at = {}
    launches = []
    readings = [0]
    with subprocess.Popen(command, stdout=sys.stderr, stderr=subprocess.PIPE, text=True) as run:
        threading.Thread(target=_watch_memory, args=(run, readings), daemon=True).start()
        for line in run.stderr or ():
            now = time.monotonic()
            print(f"{now - started:4.0f} s  {line}", end="", file=sys.stderr)
            name, _, event = line.partition(": ")
            if re.match(r"launching\b", event):
                launched_at[name] = now
            elif event.strip() == "ready" and name in launched_at:
                launches.append(f"{name} {now - launched_at[name]:.1f} s")
    total = f"{time.monotonic() - started:.0f} s | {max(readings) / 1e9:.1f} GB"
    return f"{run.returncode} | {', '.join(launches)} | {total}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("words", nargs="+", help="the suite, and options of `graphgate run`")
    parser.add_argument("--other", help="the Python of another installation")
    parser.add_argument("--cores", type=int, help="1 makes the launches follow one another")
    given = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: given.cores])
    rows = ["| graphgate | Exit code | Launches | Whole run | Peak memory |"]
    for name, python in {"other": given.other, "this": sys.executable}.items():
        if python:
            rows.append(f"| {name} | {measure(python, given.words, given.out / name)} |")
    print("\n".join(rows))
