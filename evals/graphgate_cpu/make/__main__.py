"""`python -m graphgate_cpu.make NAME` makes a twin, in the cache. Its last line says why not."""

import sys
from pathlib import Path

from graphgate.common import cache
from graphgate.twins import families
from graphgate.twins.twin import Twin
from graphgate_cpu.last_words import exit_with
from graphgate_cpu.make import from_layout, from_transformers


def write(folder: Path, twin: Twin) -> None:
    """Write a twin's files. Raise GraphgateError, or transformers' own, if there can be none."""
    if families.of(twin.model_type).layout:
        from_layout.write(folder, twin)
    else:
        from_transformers.write(folder, twin)


def main(name: str) -> None:
    twin = Twin.named(name)
    assert twin, "graphgate asks only for twins"
    try:
        cache.store(twin.folder, lambda folder: write(folder, twin))
    except Exception as error:
        exit_with(error)


if __name__ == "__main__":
    main(sys.argv[1])
