"""Client CPU for all of GSM8K from an instant server: `python client_cpu.py GSM8K_TEST_JSONL`."""

import json
import sys
import tempfile
from pathlib import Path

from commands import measure, sgl_eval, write_rows, write_suite
from graphgate.store.answers import read
from simulated_server import SimulatedServer


def main(source: Path, folder: Path) -> None:
    rows: list[dict[str, object]] = []
    replies = {}
    for index, row in enumerate(map(json.loads, source.read_text().splitlines())):
        solution, _, result = row["answer"].partition("#### ")
        number = int(result.replace(",", ""))
        rows.append({"id": f"q{index}", "problem": row["question"], "expected_answer": number})
        # One in ten is wrong, and one in ten is right in a spelling that needs the full grader.
        given = {0: f"{number + 1}", 1: f"\\${number:,}.00"}.get(index % 10, f"{number}")
        replies[row["question"]] = f"{solution}\\boxed{{{given}}}"
    server, data = SimulatedServer(), write_rows(folder / "rows.jsonl", rows)
    server.answer = lambda prompt: (replies[prompt.partition("\n\n")[2]], 100)
    suite = write_suite(folder, "gsm8k", data=data.name, threshold=0, protocol="sgl-eval")
    ours = measure("graphgate", "run", suite, "--base-url", server.url, "--out", folder / "ours")
    theirs, grades = sgl_eval(server.url, data, 4096, folder / "theirs")
    answers = read(folder / "ours/variants/default/answers-gsm8k.jsonl")
    same = sum(answers[key].correct == grade for key, grade in grades.items())
    print(f"CPU seconds: graphgate {ours.cpu_seconds:.1f}, sgl-eval {theirs.cpu_seconds:.1f}")
    print(
        f"ratio {ours.cpu_seconds / theirs.cpu_seconds:.2f}; {same} of {len(rows)} grades the same"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
