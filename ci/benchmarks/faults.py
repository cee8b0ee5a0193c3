"""What does `graphgate run --against main` say of bugs that SGLang once had, and of planted ones?

    python ci/benchmarks/faults.py OUT [PATTERN...]

The edits are those of faults.yaml, where many a fault has a harmless edit of the same line too.
"""

from dataclasses import replace
from pathlib import Path

import edit_runner
from edits import Edit, read_edits

USUAL_RELEASE = "0.5.23"
PROBES_FOR_A_BUG = "text,image,jpeg,same-text,video"


def read_faults() -> dict[str, Edit]:
    """Read faults.yaml. A real bug that names no probes to be asked first gets the usual few."""
    edits = read_edits(Path(__file__).with_suffix(".yaml"), USUAL_RELEASE)
    for name, edit in edits.items():
        if name.startswith("bug-") and not edit.probes:
            edits[name] = replace(edit, probes=PROBES_FOR_A_BUG)
    return edits


if __name__ == "__main__":
    edit_runner.main(__doc__, read_faults)
