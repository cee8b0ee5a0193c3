"""The probes against planted faults, on real SGLang on a CPU: `python probes.py OUT`.

It takes over an hour on two cores, and resumes. It exits 1 if any outcome is not as it must be.
"""

import statistics
import sys
from pathlib import Path

import graphgate
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.steps.probes.table import PROBES as NAMES
from graphgate.store.folder import RunFolder
from graphgate.store.result import VariantResult
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import read_suite
from graphgate.tools.trials import Budget

SUITE = Path(__file__).with_suffix(".yaml")
# The probe that must be the first to fail, and so name the kind. All other variants are healthy.
FAULTS = {
    "image-rows-30": "image",
    "image-rows-10": "image",
    "cache-key": "same-text",
    "chunk-slice": "chunk-edge",
    "swapped-images": "multi-image",
    "dp-rank": "dp-ranks",
}
MAY_ONLY_WARN = "image-rows-10"
TOKEN_BUDGET = 20_000


def run_faulty(name: str, baseline: VariantFolder, out: Path) -> VariantResult:
    """The probes after the one that must fail can't change which is first, so they are left out."""
    plan = preflight(Request(SUITE, out, [name], resume=True))
    if name != MAY_ONLY_WARN:
        plan = plan.derive(probes=list(NAMES)[: list(NAMES).index(FAULTS[name]) + 1])
    return Budget(1).execute(Run(plan, {name: ["probes"]}, baseline=baseline))


def is_as_it_must_be(name: str, variant: VariantResult) -> bool:
    """Prints the variant's row."""
    first = next((key for key, probe in variant.probes.items() if probe.verdict == "fail"), None)
    shown = variant.probes[FAULTS.get(name, "image")]
    drift, text = (
        f"{statistics.median(v):.2f}" if v else "-" for v in (shown.drift, shown.control)
    )
    tokens = sum(probe.completion_tokens for probe in variant.probes.values())
    most = f"{max(shown.drift):.2f}" if shown.drift else "-"
    print(
        f"| {name} | {variant.verdict} | {first or '-'} | {drift} | {most} | {text} | {tokens:,} |"
    )
    if name == MAY_ONLY_WARN and shown.verdict == "warn":
        lead = variant.lead("fail")
        return not lead or lead.kind == "drift_in_general"
    return first == FAULTS.get(name) and variant.verdict != "error" and tokens <= TOKEN_BUDGET


def main(out: Path) -> list[str]:
    healthy = [name for name in read_suite(SUITE)[0].variants if name not in FAULTS]
    results = graphgate.run(SUITE, out=out / "healthy", variants=healthy, resume=True).variants
    folder = RunFolder(out / "healthy")
    baseline = VariantFolder(folder, folder.manifest(), "baseline")
    results |= {name: run_faulty(name, baseline, out / name) for name in FAULTS}
    print("| Variant | Verdict | First to fail | Median drift | Largest | Text control | Tokens |")
    print("|---" * 7 + "|")
    return [name for name, variant in results.items() if not is_as_it_must_be(name, variant)]


if __name__ == "__main__":
    wrong = main(Path(sys.argv[1]))
    sys.exit(f"not as it must be: {', '.join(wrong)}" if wrong else 0)
