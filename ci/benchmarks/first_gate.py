"""From a wheel to a verdict, with no file edited: `python ci/benchmarks/first_gate.py OUT`.

It runs `graphgate init` for SmolVLM in an empty folder, and then the command that this prints.
"""

import shlex
import site
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


def main(out: Path) -> int:
    (empty := out / "empty").mkdir(parents=True)
    uv, venv = [sys.executable, "-m", "uv"], out / "venv"
    subprocess.check_call([*uv, "build", "-q", "--wheel", "--out-dir", out, ROOT])
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", venv])
    install = [*uv, "pip", "install", "-q", "--no-deps", "--python", str(venv / "bin/python")]
    subprocess.check_call([*install, *out.glob("*.whl")])
    # SGLang and the other dependencies are borrowed from this environment.
    next(venv.glob("lib/*/site-packages")).joinpath("own.pth").write_text(site.getsitepackages()[0])
    graphgate, started = str(venv / "bin/graphgate"), time.monotonic()
    said = subprocess.check_output([graphgate, "init", MODEL], cwd=empty, text=True)
    print(said, flush=True)
    words = shlex.split(said.rpartition("Next: graphgate")[2])
    code = subprocess.run([graphgate, *words], cwd=empty).returncode
    print(f"exit code {code}, after {time.monotonic() - started:.0f} s")
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
