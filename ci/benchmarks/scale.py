"""Memory and time on large evals, against an instant server: `python ci/benchmarks/scale.py`.

It writes about 4 GB of temporary files.
"""

import io
import tempfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

from commands import measure, write_rows, write_suite
from simulated_server import SimulatedServer

IMAGE_QUESTIONS, TEXT_QUESTIONS = 1730, 13_190


def _write_image_questions(path: Path) -> None:
    """Noise does not compress, so each PNG is 1 MB. Row groups of 100, as on the Hub."""
    rng, writer = np.random.default_rng(0), None
    for start in range(0, IMAGE_QUESTIONS, 100):
        rows = []
        for number in range(start, min(start + 100, IMAGE_QUESTIONS)):
            noise = Image.fromarray(rng.integers(0, 256, (591, 591, 3), dtype=np.uint8))
            noise.save(buffer := io.BytesIO(), "PNG", compress_level=0)
            image = {"bytes": buffer.getvalue(), "path": ""}
            rows.append(
                {"id": f"q{number}", "question": "<image 1>?", "options": "['x', 'y']"}
                | {"answer": "B", "image_1": image}
            )
        table = pyarrow.Table.from_pylist(rows)
        writer = writer or pyarrow.parquet.ParquetWriter(path, table.schema)
        writer.write_table(table)
    assert writer
    writer.close()


def main(folder: Path) -> None:
    server = SimulatedServer()
    server.answer = lambda _: ("Some reasoning. " * 60 + "\\boxed{1}\nAnswer: B", 300)
    _write_image_questions(images := folder / "images.parquet")
    text = write_rows(
        folder / "text.jsonl", [{"question": "A problem. " * 25, "answer": 1}] * TEXT_QUESTIONS
    )
    print("| Eval | Questions | Seconds | Peak memory, MB |\n|---|---|---|---|")
    for name, data, total in (
        ("mmmu_pro", images, IMAGE_QUESTIONS),
        ("gsm8k", text, TEXT_QUESTIONS),
    ):
        for count in (total // 4, total // 2, total):
            suite = write_suite(folder, name, data=data.name, examples=count, threshold=0)
            cost = measure(
                "graphgate", "run", suite, "--base-url", server.url, "--out", folder / f"{count}"
            )
            assert cost.exit_code == 0
            print(f"| {name} | {count:,} | {cost.seconds:.1f} | {cost.peak_bytes / 1e6:.0f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
