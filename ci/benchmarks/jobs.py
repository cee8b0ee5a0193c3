"""Eight variants as Slurm jobs, against one after another, on the scripted server.

    PYTHONPATH=unit ci/on-loopback python ci/benchmarks/jobs.py OUT

The server's times are simulated: 10 s to load, and half a second for each of 20 answers.
"""

import json
import os
import sys
import time
from pathlib import Path

import yaml

import graphgate
from slurm_cluster import Cluster  # type: ignore[import-not-found]
from support import SCRIPTED, SERVER, scripted  # type: ignore[import-not-found]

VARIANTS, QUESTIONS = 8, 20


def main(out: Path) -> None:
    rows = [
        {"question": f"Question {n}: add one.", "answer": f"#### {n + 1}"} for n in range(QUESTIONS)
    ]
    (out / "math.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    suite = {
        "model": "org/model",
        "preset": "none",
        "probes": "none",
        "server": {"command": SERVER, "env": {"PYTHONPATH": str(SCRIPTED)}},
        "variants": {f"v{n}": scripted(warm_up=10, delay=0.5) for n in range(VARIANTS)},
        "evals": {"gsm8k": {"data": "math.jsonl", "threshold": 0.8, "concurrency": 1}},
    }
    with Cluster.running() as cluster:
        os.environ["SLURM_CONF"] = str(cluster.config)
        for name, options in (("here", None), ("slurm", {"time": 5})):
            (file := out / f"{name}.yaml").write_text(yaml.safe_dump(suite | {"slurm": options}))
            started = time.monotonic()
            verdict = graphgate.run(file, out=out / name).verdict
            print(f"{name}: {verdict} in {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).absolute()).mkdir(parents=True, exist_ok=True)
    main(folder)
