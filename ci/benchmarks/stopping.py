"""How soon graphgate is gone, with real SGLang on a CPU: `python ci/benchmarks/stopping.py`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

DEADLINE_SECONDS = 100  # long enough for the server to be answering by then


def _start(
    folder: Path, name: str, *options: str
) -> tuple[subprocess.Popen[str], list[psutil.Process]]:
    """A run that is in the middle of its eval, and the processes that it has started."""
    suite = {"extends": "cpu-demo", "probes": "none", "evals": {"drawn": {"examples": 500}}}
    (path := folder / "suite.yaml").write_text(json.dumps(suite))
    command = [sys.executable, "-m", "graphgate", "run", str(path), "--out", str(folder / name)]
    run = subprocess.Popen(
        [*command, *options], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert run.stdout and any("answered" in line for line in run.stdout), "it never got ready"
    return run, psutil.Process(run.pid).children(recursive=True)


def _finish(
    what: str, since: float, run: subprocess.Popen[str], started: list[psutil.Process]
) -> None:
    reason = run.communicate()[0].splitlines()[-1]
    left = sum(process.is_running() for process in started)
    print(f"gone {time.monotonic() - since:.1f} s after {what}; {left} processes left; {reason}")


def main(folder: Path) -> None:
    run, started = _start(folder, "crash", "--variant", "baseline")
    time.sleep(3)
    next(process for process in started if "schedul" in process.name()).kill()
    _finish("its scheduler was killed", time.monotonic(), run, started)
    deadline = time.monotonic() + DEADLINE_SECONDS
    _finish("the deadline", deadline, *_start(folder, "late", "--deadline", str(DEADLINE_SECONDS)))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
