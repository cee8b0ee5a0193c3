"""Faults in the baseline itself, on real SGLang on a CPU: `python blind_spots.py OUT`.

Each server is alone in its run, so only the probe's own evidence can fail it. Exits 1 on a miss.
"""

import sys
from pathlib import Path

import graphgate

SUITE = Path(__file__).with_suffix(".yaml")
PROBE_OF = {
    "bgr": "colours",
    "jpeg": "jpeg",
    "mixed-batch": "concurrent",
    "crowd": "concurrent",
    "decode": "decode",
}


def is_caught(fault: str, out: Path) -> bool:
    overrides = [f"baseline={fault}", f"probes=[{PROBE_OF[fault]}]"]
    result = graphgate.run(
        SUITE, out=out / fault, variants=[fault], overrides=overrides, resume=True
    )
    print(f"{fault}: {result.verdict}. {result.reason}", flush=True)
    return result.verdict == "fail"


if __name__ == "__main__":
    missed = [fault for fault in PROBE_OF if not is_caught(fault, Path(sys.argv[1]))]
    sys.exit(f"not caught: {', '.join(missed)}" if missed else 0)
