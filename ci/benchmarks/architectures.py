"""SGLang against transformers, on a twin of each generative architecture that both have.

    python ci/benchmarks/architectures.py OUT [TYPE...] [--set KEY=VALUE]...

Each twin is served as CUDA or, if it does not serve so, as a plain CPU. It resumes, and prints a
table of all that OUT holds. Types that are named are run again. Processes may share one OUT.
"""

import argparse
import contextlib
import fcntl
import importlib.util
import json
import os
import shutil
import sys
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from graphgate.errors import InputError
from graphgate.launch.forks import FORKS
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.store.result import VariantResult
from graphgate.twins import architectures, devices
from graphgate.twins.twin import Twin

SETTINGS = ["probes=[text, image, window]", "server.startup_timeout=90", "server.stall_timeout=60"]
# No download, and no wait for a GPU's diagnostics when a server ends.
ENV = {
    "HF_HUB_OFFLINE": "1",
    "SGLANG_PYSPY_DUMP_BEFORE_CRASH": "0",
    "SGLANG_CUDA_COREDUMP_BEFORE_CRASH": "0",
}
OUTCOMES = AGREES, DIFFERS, NO_ANSWER, NO_TWIN = "agrees", "differs", "does not serve", "no twin"


@dataclass(frozen=True)
class Row:
    model_type: str
    outcome: str
    device: str = ""  # which SGLang was shown
    text: float | None = None  # the largest drift, in nats
    images: float | None = None
    why: str = ""
    seconds: int = 0


def shared_types() -> list[str]:
    """Return one model type of transformers for each class that SGLang serves by the same name."""
    spec = importlib.util.find_spec("sglang")
    assert spec and spec.origin
    types_by_class = architectures.types_in_transformers()
    model_types = set()
    for file in Path(spec.origin).parent.glob("srt/models/**/*.py"):
        for class_name in architectures.entry_classes(file):
            if class_name in types_by_class:
                model_types.add(types_by_class[class_name])
    return sorted(model_types)


def _judged(model_type: str, device: str, variant: VariantResult) -> Row:
    text, images = list[float](), list[float]()
    for probe in variant.probes.values():
        (images if probe.on_images else text).extend(probe.drift)
        text += probe.control
    drifts = max(text, default=None), max(images, default=None)
    if variant.verdict == "pass":
        return Row(model_type, AGREES, device, *drifts)
    is_broken = any(finding.verdict in ("fail", "error") for finding in variant.findings)
    is_answered = variant.verdict == "fail" and text and not is_broken
    why = " ".join(variant.reason.split())
    return Row(model_type, DIFFERS if is_answered else NO_ANSWER, device, *drifts, why)


def _served(model_type: str, device: str, out: Path, settings: list[str]) -> Row:
    """Compare a type's twin on one device. `graphgate.run` would start the fork server anew."""
    overrides = [f"model=tiny-random-{model_type}", f"server.args.device={device}", *settings]
    try:
        ready = preflight(Request("cpu-twin", out, variants=["eager"], overrides=overrides))
    except InputError as error:
        return Row(model_type, NO_TWIN, why=error.problems[0].message)
    variant = Run(ready).execute().variants["eager"]
    if "interrupted by" in variant.reason:  # a run absorbs the signal, and this is no outcome
        sys.exit(variant.reason)
    return _judged(model_type, device, variant)


def measure(model_type: str, out: Path, settings: list[str]) -> Row:
    """Compare a type's twin as CUDA or, if it does not serve so, as a plain CPU."""
    shutil.rmtree(out, ignore_errors=True)
    start = time.monotonic()
    row = _served(model_type, devices.CUDA, out / devices.CUDA, settings)
    if row.outcome == NO_ANSWER and not Twin.of_type(model_type).needs_cuda:
        on_cpu = _served(model_type, devices.CPU, out / devices.CPU, settings)
        if on_cpu.outcome != NO_ANSWER:
            row = replace(on_cpu, why=f"{on_cpu.why} As CUDA: {row.why}".strip())
    return replace(row, seconds=round(time.monotonic() - start))


def _rows(file: Path) -> dict[str, Row]:
    """Return the latest row of each type."""
    rows = [Row(**json.loads(line)) for line in file.read_text().splitlines()]
    return {row.model_type: row for row in rows}


def _print_table(rows: list[Row]) -> None:
    print("| Type | Outcome | Device | Text | Images | Why |\n|---|---|---|---|---|---|")
    for row in sorted(rows, key=lambda row: (OUTCOMES.index(row.outcome), row.model_type)):
        text, images = ("" if drift is None else f"{drift:.2g}" for drift in (row.text, row.images))
        why = row.why.replace("|", "\\|")
        print(f"| `{row.model_type}` | {row.outcome} | {row.device} | {text} | {images} | {why} |")
    for outcome in OUTCOMES:
        alike = [row for row in rows if row.outcome == outcome]
        with_images = sum(row.images is not None for row in alike)
        as_cuda = sum(row.device == devices.CUDA for row in alike)
        counts = f"{as_cuda} as CUDA, {with_images} compared on images"
        print(f"\n{outcome}: {len(alike)} of {len(rows)}, {counts}")
    print(f"\n{sum(row.seconds for row in rows)} seconds in all")


def _sweep(out: Path, model_types: list[str], settings: list[str], *, again: bool) -> None:
    """Add a row for each type, unless it has one or another process is at work on it."""
    file = out / "rows.jsonl"
    for model_type in model_types:
        with (out / f"{model_type}.lock").open("w") as lock, file.open("a") as lines:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            if again or model_type not in _rows(file):
                row = measure(model_type, out / model_type, settings)
                lines.write(json.dumps(asdict(row)) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("types", nargs="*")
    parser.add_argument("--set", action="append", default=[], help="as for `graphgate run`")
    given = parser.parse_args()
    os.environ.update(ENV)
    model_types = shared_types()
    unknown = set(given.types) - set(model_types)
    if unknown:
        sys.exit(f"not in both SGLang and transformers: {', '.join(sorted(unknown))}")
    given.out.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(FORKS):
        settings = [*SETTINGS, *given.set]
        _sweep(given.out, given.types or model_types, settings, again=bool(given.types))
    _print_table(list(_rows(given.out / "rows.jsonl").values()))


if __name__ == "__main__":
    main()
