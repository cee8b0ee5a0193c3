"""The probes against planted faults, on real SGLang on a CPU: `python probes.py RUN_FOLDER`.

It takes about 45 minutes on two cores, and resumes. It exits 1 if any outcome is not as it must be.
"""

import statistics
import sys
from pathlib import Path

import graphgate
from graphgate.judge.results import VariantResult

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
TOKEN_BUDGET = 10_000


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
        return not first or variant.reason.startswith("image prompts drift")
    return first == FAULTS.get(name) and variant.verdict != "error" and tokens <= TOKEN_BUDGET


if __name__ == "__main__":
    result = graphgate.run(Path(__file__).with_suffix(".yaml"), out=sys.argv[1], resume=True)
    print("| Variant | Verdict | First to fail | Median drift | Largest | Text control | Tokens |")
    print("|---" * 7 + "|")
    wrong = [
        name for name, variant in result.variants.items() if not is_as_it_must_be(name, variant)
    ]
    sys.exit(f"not as it must be: {', '.join(wrong)}" if wrong else 0)
