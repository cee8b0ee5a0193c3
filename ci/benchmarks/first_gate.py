"""From a wheel to a verdict, with no file edited: `python ci/benchmarks/first_gate.py OUT`.

It runs `graphgate init` for SmolVLM in an empty folder, and then the command that this prints.
"""

import shlex
import subprocess
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "unit"))
import from_wheel

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def main(out: Path) -> int:
    (empty := out / "empty").mkdir(parents=True)
    from_wheel.install(from_wheel.build(out), out / "venv")
    graphgate, started = str(out / "venv/bin/graphgate"), time.monotonic()
    print(said := from_wheel.run(graphgate, "init", MODEL, cwd=empty), flush=True)
    words = shlex.split(said.rpartition("Next: graphgate")[2])
    code = subprocess.run([graphgate, *words], cwd=empty).returncode
    print(f"exit code {code}, after {time.monotonic() - started:.0f} s")
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
