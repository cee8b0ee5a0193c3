"""SGLang against transformers, on a twin of each generative architecture that both have.

    python ci/benchmarks/architectures.py OUT [TYPE...]

It resumes, and prints a table of all that OUT holds. Types that are named are run again.
"""

import ast
import contextlib
import importlib.util
import json
import os
import re
import shutil
import sys
from dataclasses import asdict, dataclass
from pathlib import Path

from transformers.models.auto import modeling_auto as auto

from graphgate.errors import InputError
from graphgate.launch.forks import FORKS
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.store.result import VariantResult

SETTINGS = ["probes=[text, image, window]", "server.startup_timeout=60", "server.stall_timeout=30"]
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
    text: float | None = None  # the largest drift, in nats
    images: float | None = None
    why: str = ""


def _served_classes() -> set[str]:
    """Read from SGLang's source, as some of its models can't be imported without a GPU."""
    spec, names = importlib.util.find_spec("sglang"), set[str]()
    assert spec and spec.origin
    for file in Path(spec.origin).parent.glob("srt/models/**/*.py"):
        if entry := re.search(r"^EntryClass = (\[[^]]*\]|\w+)", file.read_text(), re.MULTILINE):
            names |= {
                node.id for node in ast.walk(ast.parse(entry[1])) if isinstance(node, ast.Name)
            }
    return names


def shared_types() -> list[str]:
    """One model type for each class: that of its text alone if there is one, or the shortest."""
    served, types_of = _served_classes(), dict[str, list[str]]()
    for names in (
        auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
        auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    ):
        for model_type, name in names.items():
            if name in served:
                types_of.setdefault(name, []).append(model_type)
    return [
        min(types, key=lambda name: (not name.endswith("_text"), len(name)))
        for types in types_of.values()
    ]


def _judged(model_type: str, variant: VariantResult) -> Row:
    text, images = list[float](), list[float]()
    for probe in variant.probes.values():
        (images if probe.on_images else text).extend(probe.drift)
        text += probe.control
    drifts = max(text, default=None), max(images, default=None)
    if variant.verdict == "pass":
        return Row(model_type, AGREES, *drifts)
    is_answered = variant.verdict == "fail" and text and not variant.findings
    why = " ".join(variant.reason.split())
    return Row(model_type, DIFFERS if is_answered else NO_ANSWER, *drifts, why)


def measure(model_type: str, out: Path) -> Row:
    """Not with `graphgate.run`, which would start the fork server anew for each type."""
    shutil.rmtree(out, ignore_errors=True)
    overrides = [f"model=tiny-random-{model_type}", *SETTINGS]
    try:
        ready = preflight(Request("cpu-twin", out, variants=["eager"], overrides=overrides))
    except InputError as error:
        return Row(model_type, NO_TWIN, why=error.problems[0].message)
    variant = Run(ready).execute().variants["eager"]
    if "interrupted by" in variant.reason:  # a run absorbs the signal, and this is no outcome
        sys.exit(variant.reason)
    return _judged(model_type, variant)


def _print_table(rows: list[Row]) -> None:
    print("| Type | Outcome | Text | Images | Why |\n|---|---|---|---|---|")
    for row in sorted(rows, key=lambda row: (OUTCOMES.index(row.outcome), row.model_type)):
        text, images = ("" if drift is None else f"{drift:.2g}" for drift in (row.text, row.images))
        why = row.why.replace("|", "\\|")
        print(f"| `{row.model_type}` | {row.outcome} | {text} | {images} | {why} |")
    for outcome in OUTCOMES:
        found = [row for row in rows if row.outcome == outcome]
        with_images = sum(row.images is not None for row in found)
        print(f"\n{outcome}: {len(found)} of {len(rows)}, {with_images} compared on images")


def main(out: Path, named: list[str]) -> None:
    os.environ.update(ENV)
    types, file = shared_types(), out / "rows.jsonl"
    if unknown := set(named) - set(types):
        sys.exit(f"not in both SGLang and transformers: {', '.join(sorted(unknown))}")
    out.mkdir(parents=True, exist_ok=True)
    file.touch()
    earlier = [Row(**json.loads(line)) for line in file.read_text().splitlines()]
    rows = {row.model_type: row for row in earlier}
    with contextlib.closing(FORKS), file.open("a") as lines:
        for name in named or [name for name in types if name not in rows]:
            rows[name] = measure(name, out / name)
            print(json.dumps(asdict(rows[name])), file=lines, flush=True)
    _print_table(list(rows.values()))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
