"""Reads rows of questions, one at a time, from a file, a folder or the Hub.

`datasets` reads folders and the Hub, but no text file: it would name no line in an error, and it
retypes cells, so that the answer "007" becomes 7, "None" nothing, and a date a time of day.
"""

import csv
import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from graphgate.common import files
from graphgate.errors import InputError, Place, Problem

Row = dict[str, Any]
# The benchmarks that come from the Hub, each with its repository and its configuration.
HUB: dict[str, tuple[str, str | None]] = {
    "gsm8k": ("openai/gsm8k", "main"),
    "mmmu_pro": ("MMMU/MMMU_Pro", "standard (10 options)"),
    "ocrbench": ("echo840/OCRBench", None),
}
_DELIMITERS = {".csv": ",", ".tsv": "\t"}
# The columns that are read, and so must not come twice.
_READ = re.compile(r"question|problem|.*answers?|options|choices|(?:image|video).*|[a-z]")
_LISTS = ("data", "rows", "questions", "examples")  # keys under which JSON may list its rows
_WORKBOOK_STARTS = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # .xlsx or any other zip, and .xls
_BATCH = 8  # rows in memory at once; each may hold megabytes of images


def from_file(path: Path) -> Iterator[tuple[Row, Place]]:
    """Read the rows of a folder, or of a Parquet, CSV, JSON Lines or JSON file.

    Each comes with its place. In Parquet or JSON, the place's line is the number of the row.
    """
    if path.is_dir():
        return _folder(path)
    with files.open_text(path) as file:
        start = file.buffer.read(4)
    if start in _WORKBOOK_STARTS:
        raise InputError(Problem("is a workbook or an archive", Place(path), "save it as CSV"))
    if start == b"PAR1":
        return _parquet(path)
    return _text(path)


def _folder(path: Path) -> Iterator[tuple[Row, Place]]:
    """Yield the rows of a folder's one file of questions, or else of the dataset that it is."""
    import datasets

    is_saved = any((path / name).exists() for name in ("state.json", "dataset_dict.json"))
    file = _file_of_questions(path)
    if file:
        yield from from_file(path / file)
        return
    try:
        with tempfile.TemporaryDirectory() as cache:  # a lasting one can miss an edit
            if is_saved:
                dataset = datasets.load_from_disk(str(path.absolute()))
            else:
                dataset = datasets.load_dataset(str(path.absolute()), cache_dir=cache)
            table = _test_split(dataset)
            for row, place in _unbatched(table.with_format("arrow").iter(_BATCH), path):
                for column, feature in table.features.items():
                    if isinstance(feature, datasets.ClassLabel) and row[column] not in (None, -1):
                        row[column] = feature.int2str(row[column])
                yield row, place
    except Exception as error:  # each of its formats has errors of its own
        message = f"can't be read as a dataset: {str(error.__cause__ or error)[:300]}"
        raise InputError(Problem(message, Place(path), "point `data` at one file")) from error


def _file_of_questions(folder: Path) -> Path | None:
    """Find the file that lists a folder's questions, and return its path from the folder.

    A `metadata` file is preferred to other text files, and one of the test split to the rest.
    Raises InputError if that leaves several.
    """
    all_files = [file.relative_to(folder) for file in files.walk(folder, [".*"])]
    candidates = [file for file in all_files if file.stem == "metadata"]
    if not candidates:
        candidates = [file for file in all_files if file.suffix in (*_DELIMITERS, ".jsonl")]
    test_files = [file for file in candidates if "test" in re.split(r"[\W_]", str(file))]
    if test_files:
        candidates = test_files
    if not candidates:
        return None
    if len(candidates) > 1:
        message = f"has {len(candidates)} files of questions"
        raise InputError(Problem(message, Place(folder), f"name one, such as {candidates[0]}"))
    return candidates[0]


def _test_split(dataset: Any) -> Any:
    """Return a dataset's `test` split, or its only one. Raises ValueError if it has neither."""
    if not isinstance(dataset, dict):
        return dataset
    if "test" in dataset:
        return dataset["test"]
    if len(dataset) > 1:
        raise ValueError(f"it has the splits {', '.join(dataset)}, and none is `test`")
    return dataset[next(iter(dataset))]


def _text(path: Path) -> Iterator[tuple[Row, Place]]:
    """Yield the rows of a text file, which is JSON unless it is named *.csv or *.tsv."""
    try:
        with files.open_text(path) as file:
            delimiter = _DELIMITERS.get(path.suffix.lower())
            if delimiter:
                yield from _table(file, path, delimiter)
            else:
                yield from _json(file, path)
    except UnicodeError as error:
        raise files.not_text(path) from error


def _table(file: TextIO, path: Path, delimiter: str) -> Iterator[tuple[Row, Place]]:
    """Yield the rows of a CSV or TSV file, except for the blank ones."""
    csv.field_size_limit(2**31 - 1)  # a cell may hold an image
    header, delimiter, skipped_lines = _read_header(file, delimiter)
    reader = csv.reader(chain([header], file), delimiter=delimiter, strict=True)
    fix = "put quotes round a cell that holds a comma, and double each quote inside it"
    try:
        names = [column.strip().lower() for column in next(reader, [])]
        repeated = {name for name in names if _READ.fullmatch(name) and names.count(name) > 1}
        if repeated:
            message = f"has two columns named `{min(repeated)}`"
            raise InputError(Problem(message, Place(path, skipped_lines + 1), "rename one"))
        columns = [name or f"column {number}" for number, name in enumerate(names, 1)]
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                continue
            if len(cells) != len(columns):
                is_header_a_title = len(names) - names.count("") == 1
                if is_header_a_title:
                    fix = "start the file with the names of its columns, and no title above them"
                elif len(cells) < len(columns):
                    fix = "give every row a cell for each column, even an empty one"
                cause = f"this row has {len(cells)} cells, and the header has {len(columns)}"
                raise csv.Error(cause)
            row = dict(zip(columns, cells, strict=True))
            yield row, Place(path, skipped_lines + reader.line_num)
    except csv.Error as error:
        place = Place(path, skipped_lines + reader.line_num)
        raise InputError(Problem(f"is not sound CSV: {error}", place, fix)) from None


def _read_header(file: TextIO, delimiter: str) -> tuple[str, str, int]:
    """Read a table's header, past any blank lines and Excel's `sep=;`.

    Returns the header, the delimiter that it uses, and the number of lines before it.
    """
    skipped_lines = 0
    line = file.readline()
    while line.isspace() or line.lower().startswith(("sep=", '"sep=')):
        skipped_lines += 1
        _, _, declared = line.lower().partition("sep=")
        if declared:
            delimiter = declared[0]
        line = file.readline()
    delimiter = max((delimiter, ",", ";", "\t"), key=line.count)  # Excel's depends on the country
    return line, delimiter, skipped_lines


def _json(file: TextIO, path: Path) -> Iterator[tuple[Row, Place]]:
    """Yield the rows of a file that has a JSON value on each line, or is one JSON value."""
    fix = "write one JSON object on each line, or one array of them; name a CSV file *.csv"
    is_first = True
    for number, line in enumerate(file, 1):
        text = line.strip().lstrip("\ufeff")
        if not text:
            continue
        is_whole_file = is_first and (text.startswith("[") or text == "{")
        is_first = False
        try:
            if is_whole_file:
                text += "\n" + file.read()
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            place = Place(path, number + getattr(error, "lineno", 1) - 1)
            cause = getattr(error, "msg", error)
            raise InputError(Problem(f"is not valid JSON: {cause}", place, fix)) from None

        inner_rows = _rows_inside(value)
        numbered: Iterable[tuple[int, Any]]
        if inner_rows:
            numbered = enumerate(inner_rows, 1)
        elif is_whole_file and isinstance(value, list):
            numbered = enumerate(value, 1)
        else:
            numbered = [(number, value)]
        for position, row in numbered:
            if not isinstance(row, dict):
                raise InputError(Problem("is not a JSON object", Place(path, position), fix))
            yield row, Place(path, position)


def _rows_inside(value: Any) -> list[Any]:
    """Return the rows that a JSON object holds by id, or lists under a key such as `data`."""
    if not isinstance(value, dict):
        return []
    if all(type(row) is dict for row in value.values()):
        return [{"id": key} | row for key, row in value.items()]
    if "question" in value:  # it is a row itself
        return []
    for key in _LISTS:
        listed = value.get(key)
        if isinstance(listed, list) and listed and type(listed[0]) is dict:
            return listed
    return []


def _parquet(path: Path) -> Iterator[tuple[Row, Place]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            yield from _unbatched(file.iter_batches(_BATCH, use_threads=False), path)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(Problem(f"is not a sound Parquet file: {error}", Place(path))) from error


def from_hub(name: str, revision: str | None) -> Iterator[tuple[Row, Place]]:
    """Download a benchmark that HUB names, and return the rows of its test split."""
    import datasets

    repository, config = HUB[name]
    table = datasets.load_dataset(repository, config, split="test", revision=revision)
    batches = table.with_format("arrow").iter(_BATCH)  # as Arrow, images stay undecoded
    return _unbatched(batches, Path(repository))


def _unbatched(batches: Iterable[Any], source: Path) -> Iterator[tuple[Row, Place]]:
    """Return the rows of Arrow batches one at a time, numbered from 1."""
    rows = chain.from_iterable(batch.to_pylist() for batch in batches)
    return ((row, Place(source, number)) for number, row in enumerate(rows, 1))
