"""How much longer does an edit to one Triton kernel take than an edit to a model?

    python ci/benchmarks/kernel_edit.py OUT [NAME...]

Each is a harmless edit of faults.yaml, and gets `graphgate run --against main` with no suite and
every probe. A first run has no answers of main's, and a second finds them in the cache. It exits 1
if an edit does not pass, or if a kernel's takes over twice as long as the model's.
"""

import sys
import time
from pathlib import Path

from builds import Checkout
from edit_runner import graphgate
from edits import RELEASE, Edit, apply
from faults import read_faults

OF_A_MODEL = "refactor-qwen3-vl"
OF_KERNELS = ["refactor-mrope-kernel"]
MOST_TIMES = 2


def seconds_of(edit: Edit, checkout: Checkout, out: Path) -> list[int]:
    """Time the first and the second run of one edit. Exits unless both pass."""
    with (checkout.package / "__init__.py").open("a") as file:
        file.write(f"# {time.time()}\n")
    checkout.git("commit", "-qam", "Make a main that has no answers in the cache")
    apply(checkout.package, edit.replacements)
    times = []
    for run in ("first", "second"):
        words = ["run", "--against", "main", "--out", str(out / run)]
        finished, seconds = graphgate(checkout, *words)
        if finished.returncode:
            sys.exit(f"{out.name} did not pass: {finished.stdout or finished.stderr}")
        times.append(seconds)
    checkout.git("reset", "-q", "--hard", checkout.first)
    return times


def main(out: Path, of_kernels: list[str]) -> int:
    """Print the times of each edit, and return the exit code."""
    known = read_faults()
    checkout = Checkout(out / RELEASE, RELEASE)
    of_model = seconds_of(known[OF_A_MODEL], checkout, out / OF_A_MODEL)
    print("| Edit | First run | Second run |\n|---|---|---|")
    print(f"| {OF_A_MODEL} | {of_model[0]} s | {of_model[1]} s |", flush=True)
    worst = 0.0
    for name in of_kernels:
        cells = []
        times = seconds_of(known[name], checkout, out / name)
        for seconds, models_seconds in zip(times, of_model, strict=True):
            cells.append(f"{seconds} s, {seconds / models_seconds:.1f} times as long")
            worst = max(worst, seconds / models_seconds)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return int(worst > MOST_TIMES)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute(), sys.argv[2:] or OF_KERNELS))
