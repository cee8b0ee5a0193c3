"""Rows of questions, one at a time, from a file, a folder or the Hub.

`datasets` reads folders and the Hub, but no text file: it would name no line in an error, and it
retypes cells, so that the answer "007" becomes 7, "None" nothing, and a date a time of day.
"""

import csv
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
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
_READ = re.compile(r"question|problem|.*answers?|options|choices|(?:image|video).*|[a-z]")
_LISTS = ("data", "rows", "questions", "examples")
_BATCH = 8  # rows in memory at once; each may hold megabytes of images


def from_file(path: Path) -> Iterator[tuple[Row, Place]]:
    """Parquet, CSV, JSON Lines or JSON. In Parquet or JSON, a line is a row."""
    if path.is_dir():
        return _folder(path)
    with files.open_text(path) as file:
        start = file.buffer.read(4)
    if start in (b"PK\3\4", b"\xd0\xcf\x11\xe0"):
        raise InputError(Problem("is a workbook or an archive", Place(path), "save it as CSV"))
    return _parquet(path) if start == b"PAR1" else _text(path)


def _folder(path: Path) -> Iterator[tuple[Row, Place]]:
    import datasets

    is_saved = any((path / name).exists() for name in ("state.json", "dataset_dict.json"))
    every = [file.relative_to(path) for file in files.walk(path, [".*"])]
    listed = [file for file in every if file.stem == "metadata"]
    listed = listed or [file for file in every if file.suffix in (*_DELIMITERS, ".jsonl")]
    listed = [file for file in listed if "test" in re.split(r"[\W_]", str(file))] or listed
    if len(listed) > 1:
        message, fix = f"has {len(listed)} files of questions", f"name one, such as {listed[0]}"
        raise InputError(Problem(message, Place(path), fix))
    if listed:
        yield from from_file(path / listed[0])
        return
    try:
        with tempfile.TemporaryDirectory() as cache:  # a lasting one can miss an edit
            read = partial(datasets.load_dataset, cache_dir=cache)
            table = (datasets.load_from_disk if is_saved else read)(str(path.absolute()))
            if isinstance(table, dict):
                if "test" not in table and len(table) > 1:
                    raise ValueError(f"it has the splits {', '.join(table)}, and none is `test`")
                table = table["test" if "test" in table else next(iter(table))]
            for row, place in _unbatched(table.with_format("arrow").iter(_BATCH), path):
                for column, feature in table.features.items():
                    if isinstance(feature, datasets.ClassLabel) and row[column] not in (None, -1):
                        row[column] = feature.int2str(row[column])
                yield row, place
    except Exception as error:  # each of its formats has errors of its own
        message = f"can't be read as a dataset: {str(error.__cause__ or error)[:300]}"
        raise InputError(Problem(message, Place(path), "point `data` at one file")) from error


def _text(path: Path) -> Iterator[tuple[Row, Place]]:
    try:
        with files.open_text(path) as file:
            delimiter = _DELIMITERS.get(path.suffix.lower())
            yield from _table(file, path, delimiter) if delimiter else _json(file, path)
    except UnicodeError as error:
        raise files.not_text(path) from error


def _table(file: TextIO, path: Path, delimiter: str) -> Iterator[tuple[Row, Place]]:
    csv.field_size_limit(2**31 - 1)  # a cell may hold an image
    skipped = 0
    while (header := file.readline()).isspace() or header.lower().startswith(("sep=", '"sep=')):
        skipped += 1
        delimiter = header.lower().partition("sep=")[2][:1] or delimiter
    delimiter = max((delimiter, ",", ";", "\t"), key=header.count)  # Excel's depends on the country
    reader = csv.reader(chain([header], file), delimiter=delimiter, strict=True)
    fix = "put quotes round a cell that holds a comma, and double each quote inside it"
    try:
        columns = next(reader, [])
        named = [column.strip().lower() for column in columns]
        for twice in {name for name in named if _READ.fullmatch(name) and named.count(name) > 1}:
            place = Place(path, skipped + 1)
            raise InputError(Problem(f"has two columns named `{twice}`", place, "rename one"))
        columns = [column or f"column {number}" for number, column in enumerate(named, 1)]
        for row in reader:
            if not any(map(str.strip, row)):
                continue
            if len(row) != len(columns):
                if sum(map(bool, named)) == 1:
                    fix = "start the file with the names of its columns, and no title above them"
                elif len(row) < len(columns):
                    fix = "give every row a cell for each column, even an empty one"
                raise csv.Error(f"this row has {len(row)} cells, and the header has {len(columns)}")
            yield dict(zip(columns, row, strict=True)), Place(path, skipped + reader.line_num)
    except csv.Error as error:
        place = Place(path, skipped + reader.line_num)
        raise InputError(Problem(f"is not sound CSV: {error}", place, fix)) from None


def _json(file: TextIO, path: Path) -> Iterator[tuple[Row, Place]]:
    fix = "write one JSON object on each line, or one array of them; name a CSV file *.csv"
    is_first = True
    for number, line in enumerate(file, 1):
        if not (line := line.strip().lstrip("\ufeff")):
            continue
        is_whole, is_first = is_first and (line.startswith("[") or line == "{"), False
        try:
            value = json.loads(f"{line}\n{file.read()}" if is_whole else line)
        except (ValueError, RecursionError) as error:
            place = Place(path, number + getattr(error, "lineno", 1) - 1)
            cause = getattr(error, "msg", error)
            raise InputError(Problem(f"is not valid JSON: {cause}", place, fix)) from None
        if isinstance(value, dict) and value and all(type(row) is dict for row in value.values()):
            value, is_whole = [{"id": key} | row for key, row in value.items()], True
        for key in _LISTS if isinstance(value, dict) and "question" not in value else ():
            if isinstance(listed := value.get(key), list) and listed and type(listed[0]) is dict:
                value, is_whole = listed, True
                break
        is_several = is_whole and isinstance(value, list)
        for position, row in enumerate(value, 1) if is_several else [(number, value)]:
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
