"""Is `graphgate run --against main` as much quicker than an earlier graphgate as it should be?

    python ci/benchmarks/speed.py OUT

It times three cases with no suite, on this graphgate and on commit 4e2efd6 of this repository,
which it exports to OUT with a cache of its own. Run it on two quiet cores. It takes under 8
minutes, and about 5 if OUT has been used before. It exits 1 on a missed goal or a wrong verdict.
"""

import io
import json
import os
import subprocess
import sys
import tarfile
import time
from dataclasses import dataclass
from pathlib import Path

from builds import Checkout
from edits import Replacement, apply
from faults import read_faults

EARLIER = "4e2efd6"
RELEASE = "0.5.23"  # the newest that both know
REPOSITORY = Path(__file__).resolve().parents[2]
HARMLESS = read_faults()["refactor-qwen3-vl"].replacements
FOR_ANOTHER_DEVICE = [
    Replacement("srt/hardware_backend/npu/allocator_npu.py", "= page_size - 1", "= -1 + page_size")
]


@dataclass(frozen=True)
class Case:
    name: str
    edits: list[Replacement]
    verdict: str
    goal: float  # the most of the earlier graphgate's time that it may take
    moves_main: bool = False


CASES = (
    Case("A harmless edit to a model, after main has moved", HARMLESS, "pass", 1 / 2, True),
    Case("The same, with main cached", HARMLESS, "pass", 1 / 2),
    Case("A change that no twin can reach", FOR_ANOTHER_DEVICE, "error", 1 / 5),
)


def variables_of_the_earlier(out: Path) -> dict[str, str]:
    """Export the earlier graphgate, and return the variables that make Python run it."""
    export = out / EARLIER
    if not export.exists():
        archive = subprocess.check_output(["git", "-C", str(REPOSITORY), "archive", EARLIER])
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(export, filter="data")
    return {"PYTHONPATH": str(export / "evals"), "XDG_CACHE_HOME": str(out / "cache")}


def run(checkout: Checkout, variables: dict[str, str], *options: str) -> tuple[str, float]:
    """Run graphgate on the checkout's edits, and return its verdict and its seconds."""
    folder = checkout.path.parent / "runs" / str(time.time_ns())
    command = [sys.executable, "-P", "-m", "graphgate", "run", "--against", "main", "--json"]
    command += ["--out", str(folder), *options]
    env = os.environ | variables
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    started = time.monotonic()
    done = subprocess.run(command, cwd=checkout.path, env=env, capture_output=True, text=True)
    seconds = time.monotonic() - started
    if not done.stdout:
        sys.exit(f"graphgate gave no result:\n{done.stderr}")
    return json.loads(done.stdout)["verdict"], seconds


def move_main(checkout: Checkout) -> None:
    """Commit code that every server imports, so that no cache has main's answers."""
    checkout.git("reset", "-q", "--hard")
    checkout.append("srt/utils/common.py", f"\n_MOVED_AT = {time.time_ns()}\n", "Move main")


def edit(checkout: Checkout, edits: list[Replacement]) -> None:
    """Make these the only edits. A new comment keeps the cache from having that build already."""
    checkout.git("reset", "-q", "--hard")
    apply(checkout.package, edits)
    with (checkout.package / edits[0].file).open("a") as file:
        file.write(f"# {time.time_ns()}\n")


def warm_up(checkout: Checkout, earlier: dict[str, str]) -> None:
    """Give both what is made once on a machine: the twin, the bytecode, the oracle's answers."""
    edit(checkout, HARMLESS)
    if not Path(earlier["XDG_CACHE_HOME"], "graphgate/oracle").exists():
        run(checkout, earlier)
    run(checkout, {}, "--probes", "image")


def main(out: Path) -> int:
    checkout = Checkout(out / RELEASE, RELEASE)
    earlier = variables_of_the_earlier(out)
    warm_up(checkout, earlier)
    print(f"| Case | {EARLIER} | Now | Share | Goal | |\n|---|---|---|---|---|---|")
    outcomes = set()
    for case in CASES:
        if case.moves_main:
            move_main(checkout)
        edit(checkout, case.edits)
        verdict_then, seconds_then = run(checkout, earlier)
        verdict, seconds = run(checkout, {})
        share = seconds / seconds_then
        outcome = "met"
        if {verdict_then, verdict} != {case.verdict}:
            outcome = f"the verdicts were {verdict_then} and {verdict}, not {case.verdict}"
        elif share > case.goal:
            outcome = "missed"
        outcomes.add(outcome)
        figures = f"{seconds_then:.0f} s | {seconds:.0f} s | {share:.2f} | {case.goal:.2f}"
        print(f"| {case.name} | {figures} | {outcome} |", flush=True)
    return int(outcomes != {"met"})


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute()))
