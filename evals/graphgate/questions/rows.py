"""Rows of questions, one at a time, from a file or from the Hub."""

import csv
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from graphgate.common import files
from graphgate.errors import InputError, Place, Problem

Row = dict[str, Any]
HUB: dict[str, tuple[str, str | None]] = {
    "gsm8k": ("openai/gsm8k", "main"),
    "mmmu_pro": ("MMMU/MMMU_Pro", "standard (10 options)"),
    "ocrbench": ("echo840/OCRBench", None),
}
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_BATCH = 8  # rows in memory at once; each may hold megabytes of images


def from_file(path: Path) -> Iterator[tuple[Row, Place]]:
    """Parquet, CSV, JSON Lines or a JSON array. In Parquet or an array, a line is a row."""
    with files.open_text(path) as file:
        is_parquet = file.buffer.read(4) == b"PAR1"
    return _parquet(path) if is_parquet else _text(path)


def _text(path: Path) -> Iterator[tuple[Row, Place]]:
    try:
        with files.open_text(path) as file:
            delimiter = _DELIMITERS.get(path.suffix.lower())
            yield from _table(file, path, delimiter) if delimiter else _json(file, path)
    except UnicodeError as error:
        raise files.not_text(path) from error


def _table(file: TextIO, path: Path, delimiter: str) -> Iterator[tuple[Row, Place]]:
    csv.field_size_limit(2**31 - 1)  # a cell may hold an image
    reader = csv.DictReader(file, delimiter=delimiter, strict=True)
    fix = "put quotes round a cell that holds a comma, and double each quote inside it"
    try:
        for row in reader:
            if None in row or None in row.values():
                raise csv.Error("this row and the header differ in their number of cells")
            if any(row.values()):
                yield row, Place(path, reader.line_num)
    except csv.Error as error:
        place = Place(path, reader.reader.line_num)
        raise InputError(Problem(f"is not sound CSV: {error}", place, fix)) from None


def _json(file: TextIO, path: Path) -> Iterator[tuple[Row, Place]]:
    fix = "write one JSON object on each line, or one array of them; name a CSV file *.csv"
    is_first = True
    for number, line in enumerate(file, 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        is_array, is_first = is_first and line.startswith("["), False
        try:
            value = json.loads(f"{line}\n{file.read()}" if is_array else line)
        except (ValueError, RecursionError) as error:
            place = Place(path, number + getattr(error, "lineno", 1) - 1)
            cause = getattr(error, "msg", error)
            raise InputError(Problem(f"is not valid JSON: {cause}", place, fix)) from None
        for position, row in enumerate(value, 1) if is_array else [(number, value)]:
            if not isinstance(row, dict):
                raise InputError(Problem("is not a JSON object", Place(path, position), fix))
            yield row, Place(path, position)


def _parquet(path: Path) -> Iterator[tuple[Row, Place]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield from _unbatched(file.iter_batches(_BATCH, use_threads=False), path)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(Problem(f"is not a sound Parquet file: {error}", Place(path))) from error


def from_hub(name: str, revision: str | None) -> Iterator[tuple[Row, Place]]:
    import datasets

    repository, config = HUB[name]
    table = datasets.load_dataset(repository, config, split="test", revision=revision)
    batches = table.with_format("arrow").iter(_BATCH)  # as Arrow, images stay undecoded
    return _unbatched(batches, Path(repository))


def _unbatched(batches: Iterable[Any], source: Path) -> Iterator[tuple[Row, Place]]:
    rows = chain.from_iterable(batch.to_pylist() for batch in batches)
    return ((row, Place(source, number)) for number, row in enumerate(rows, 1))
