"""Rows of questions, one at a time, from a file or from the Hub."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphgate import files
from graphgate.errors import InputError, Place, Problem

Row = dict[str, Any]
HUB = {
    "gsm8k": ("openai/gsm8k", "main"),
    "mmmu_pro": ("MMMU/MMMU_Pro", "standard (10 options)"),
}
_BATCH = 8  # rows in memory at once; each may hold megabytes of images


def from_file(path: Path) -> Iterator[tuple[Row, Place]]:
    """JSON Lines or Parquet, told apart by content. In Parquet, a place's line is the row."""
    try:
        with path.open("rb") as file:
            is_parquet = file.read(4) == b"PAR1"
    except OSError as error:
        raise InputError(Problem(f"can't be read: {error.strerror}", Place(path))) from error
    return _parquet(path) if is_parquet else _json_lines(path)


def _json_lines(path: Path) -> Iterator[tuple[Row, Place]]:
    fix = "write one JSON object on each line"
    try:
        with files.open_text(path) as file:
            for number, line in enumerate(file, 1):
                if not (line := line.strip().lstrip("\ufeff")):
                    continue
                place = Place(path, number)
                try:
                    row = json.loads(line)
                except (ValueError, RecursionError) as error:
                    cause = getattr(error, "msg", error)
                    raise InputError(Problem(f"is not valid JSON: {cause}", place, fix)) from None
                if not isinstance(row, dict):
                    raise InputError(Problem("is not a JSON object", place, fix))
                yield row, place
    except UnicodeError as error:
        raise files.not_text(path) from error


def _parquet(path: Path) -> Iterator[tuple[Row, Place]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            batches = file.iter_batches(_BATCH, use_threads=False)
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                yield row, Place(path, number)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(Problem(f"is not a sound Parquet file: {error}", Place(path))) from error


def from_hub(name: str, revision: str | None) -> Iterator[tuple[Row, Place]]:
    import datasets

    repository, config = HUB[name]
    table = datasets.load_dataset(repository, config, split="test", revision=revision)
    batches = table.with_format("arrow").iter(_BATCH)  # as Arrow, images stay undecoded
    rows = (row for batch in batches for row in batch.to_pylist())
    return ((row, Place(Path(repository), number)) for number, row in enumerate(rows, 1))
