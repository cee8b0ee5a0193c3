"""Downloads the public questions that some tests read: `python ci/fetch_data.py FOLDER`.

They come from the Hub by the same code as a user's do. `make data` puts them where tests look.
"""

import json
import sys
from pathlib import Path

import datasets

from graphgate.common import files
from graphgate.questions import rows

GSM8K_FILE = "gsm8k/test.jsonl"
MMMU_PRO_FILE = "mmmu-pro/standard-sample.parquet"
# They have RGB, RGBA and greyscale images. The seventh has five, some named only in its options.
MMMU_PRO_SAMPLE = (
    "test_Art_113",
    "test_Clinical_Medicine_118",
    "test_Clinical_Medicine_69",
    "test_Energy_and_Power_276",
    "test_History_134",
    "test_History_1",
    "test_Music_251",
    "validation_Biology_1",
    "validation_Biology_20",
    "validation_Clinical_Medicine_23",
    "validation_Clinical_Medicine_2",
    "validation_Design_19",
    "validation_Energy_and_Power_10",
    "validation_Energy_and_Power_24",
    "validation_Energy_and_Power_2",
    "validation_Music_11",
)


def fetch_gsm8k(file: Path) -> None:
    """Write all of GSM8K's test questions, one on each line."""
    lines = [json.dumps(row) + "\n" for row, _ in rows.from_hub("gsm8k", None)]
    files.write_atomic(file, "".join(lines))


def fetch_mmmu_pro(file: Path) -> None:
    """Write the sample of MMMU-Pro, in the columns that it has on the Hub."""
    rows_by_id = {}
    for row, _ in rows.from_hub("mmmu_pro", None):
        if row["id"] in MMMU_PRO_SAMPLE:
            rows_by_id[row["id"]] = row
    missing = [name for name in MMMU_PRO_SAMPLE if name not in rows_by_id]
    if missing:
        sys.exit(f"MMMU-Pro on the Hub no longer has {', '.join(missing)}")
    table = datasets.Dataset.from_list([rows_by_id[name] for name in MMMU_PRO_SAMPLE])
    for column in table.column_names:
        if column.startswith("image_"):
            table = table.cast_column(column, datasets.Image())
    file.parent.mkdir(parents=True, exist_ok=True)
    table.to_parquet(file)


def main(folder: Path) -> None:
    fetch_gsm8k(folder / GSM8K_FILE)
    fetch_mmmu_pro(folder / MMMU_PRO_FILE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
