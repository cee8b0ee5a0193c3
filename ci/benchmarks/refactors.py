"""Does `graphgate run --against main` pass twenty harmless refactors of code that twins run?

    python ci/benchmarks/refactors.py OUT [PATTERN...]

The edits are those of refactors.yaml. Any outcome but a pass is a fault of graphgate's.
"""

from pathlib import Path

import edit_runner
from edits import Edit, read_edits


def read_refactors() -> dict[str, Edit]:
    """Read refactors.yaml."""
    return read_edits(Path(__file__).with_suffix(".yaml"))


if __name__ == "__main__":
    edit_runner.main(__doc__, read_refactors)
