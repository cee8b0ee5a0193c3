"""What the CPU twin catches, on real SGLang.

    PYTHONPATH=ci python ci/benchmarks/twin.py OUT [PART...]

All parts take about 80 minutes on two cores, and resume. It exits 1 if any outcome is wrong.
"""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import graphgate
from graphgate.store.result import VariantResult
from sglang_versions import TWIN, overlay

SUITE = Path(__file__).with_suffix(".yaml")
RUNS = 5
# The probe that must be the first to fail, and so name the kind.
FAULTS = {
    "hashed-ids": "image",
    "engram-mask": "image",
    "one-bucket": "buckets",
    "stale-window": "same-text",
}


def _row(name: str, outcome: str, variant: VariantResult, probes: list[str]) -> None:
    figures = []
    for kind in ("drift", "control"):
        values = [value for key in probes for value in getattr(variant.probes[key], kind)]
        figures += (
            [f"{statistics.median(values):.2f}", f"{max(values):.2f}"] if values else ["-", "-"]
        )
    print(f"| {name} | {outcome} | {' | '.join(figures)} |")


def healthy(out: Path) -> Iterator[str]:
    names = list(graphgate.load_suite(TWIN).variants)
    runs = []
    for number in range(1, RUNS + 1):
        runs.append(graphgate.run(TWIN, out=out / f"healthy-{number}", variants=names, resume=True))
    for name in names:
        passes = sum(run.variants[name].verdict == "pass" for run in runs)
        last = runs[-1].variants[name]
        _row(name, f"passes {passes} of {RUNS}", last, list(last.probes))
        if passes < RUNS:
            yield name


def faults(out: Path) -> Iterator[str]:
    names = ["eager", *FAULTS, "images-miss-the-graph"]
    results = graphgate.run(SUITE, out=out / "faults", variants=names, resume=True).variants
    for name, probe in FAULTS.items():
        failed = [key for key, own in results[name].probes.items() if own.verdict == "fail"]
        _row(name, f"{results[name].verdict}, first on {failed[:1]}", results[name], [probe])
        if failed[:1] != [probe]:
            yield name
    unproved = results["images-miss-the-graph"]
    print(unproved.reason)
    if (unproved.verdict, unproved.features["prefill_graph"].verdict) != ("error", "error"):
        yield "images-miss-the-graph"


def isolate(out: Path) -> Iterator[str]:
    command = [sys.executable, "-m", "graphgate", "isolate", str(SUITE), "--variant", "four-flags"]
    command += ["--json", "--out", str(out / "isolate")]
    if not (answer := out / "isolate.json").exists():
        done = subprocess.run(command, env=overlay("0.5.22"), stdout=subprocess.PIPE, check=True)
        answer.write_bytes(done.stdout)
    found = json.loads(answer.read_bytes())
    print(f"isolate on 0.5.22: {found['flags']}, in {found['launches']} launches")
    if found["flags"] != ["cuda-graph-backend-prefill"]:
        yield "isolate"


def smolvlm(out: Path) -> Iterator[str]:
    result = graphgate.run(SUITE.with_name("smolvlm-graph.yaml"), out=out / "smolvlm", resume=True)
    graph = result.variants["graph"]
    _row(
        "SmolVLM",
        f"{graph.verdict}, {graph.evals['drawn'].correct} right",
        graph,
        list(graph.probes),
    )
    if result.verdict != "pass":
        yield "SmolVLM"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (healthy, faults, isolate, smolvlm)}
    print("| Variant | Outcome | Median drift | Largest | Text control | Largest |")
    wrong: list[str] = []
    for chosen in sys.argv[2:] or parts:
        wrong += parts[chosen](Path(sys.argv[1]))
    sys.exit(f"not as it must be: {', '.join(wrong)}" if wrong else 0)
