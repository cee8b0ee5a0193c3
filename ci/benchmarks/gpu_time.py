"""A verdict's cost beside the real sgl-eval, on a simulated server: `python gpu_time.py [TRIALS]`.

Within a trial, all three runs get the same answers. Time is at the server, from the first
question to the end of its work, as a command's start-up would loom too large in a run this short.
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from commands import measure, sgl_eval, write_rows, write_suite
from simulated_server import SimulatedServer
from workload import CAP, FLIP_RATES, QUESTIONS, REPEATS, THRESHOLD, Workload

TOKEN_SECONDS = 0.0002


def _script(
    server: SimulatedServer, workload: Workload, rng: np.random.Generator, runs: int
) -> None:
    draws, asked = [workload.answers(rng) for _ in range(runs)], Counter[int]()

    def answer(prompt: str) -> tuple[str, int]:
        number = int(re.findall(r"Question (\d+)", prompt)[0])
        right, lengths = draws[asked[number] % runs]
        asked[number] += 1
        return f"\\boxed{{{int(right[number])}}}", int(lengths[number])

    server.answer = answer


def trial(server: SimulatedServer, flip_rate: float, seed: int, folder: Path) -> list[float]:
    rng = np.random.default_rng(seed)
    workload = Workload.draw(rng, flip_rate)
    rows: list[dict[str, object]]
    rows = [
        {"id": f"q{n}", "problem": f"Question {n}", "expected_answer": 1} for n in range(QUESTIONS)
    ]
    data = write_rows(folder / "rows.jsonl", rows)
    suite = write_suite(folder, "gsm8k", data=data.name, threshold=THRESHOLD, max_tokens=CAP)
    reference, url = folder / "reference.json", ("--base-url", server.url)
    server.token_seconds = 0
    _script(server, workload, rng, REPEATS)
    measure("graphgate", "record", suite, *url, "--to", reference, "--out", folder / "record")

    server.token_seconds = TOKEN_SECONDS
    _script(server, workload, rng, 1)
    server.reset()
    full_run_passes = (
        sum(sgl_eval(server.url, data, CAP, folder / "sgl")[1].values()) >= THRESHOLD * QUESTIONS
    )
    figures = [server.busy_seconds, server.tokens]
    for name, options, passes in (
        ("fast", [], full_run_passes),
        ("reference", ["--reference", reference], True),
    ):
        server.reset()
        cost = measure("graphgate", "run", suite, *url, "--fast", *options, "--out", folder / name)
        figures += [server.busy_seconds, server.tokens, cost.exit_code == (0 if passes else 1)]
    return figures


if __name__ == "__main__":
    trials, simulated = int(sys.argv[1]) if sys.argv[1:] else 10, SimulatedServer()
    print(
        "| Flips | Run | Time against sgl-eval | Tokens | Right verdicts |\n|---|---|---|---|---|"
    )
    for flips in FLIP_RATES:
        totals = np.zeros(8)
        for number in range(trials):
            with tempfile.TemporaryDirectory() as scratch:
                totals += trial(simulated, flips, number, Path(scratch))
        for label, (seconds, tokens, right) in (
            ("--fast", totals[2:5]),
            ("--fast --reference", totals[5:]),
        ):
            ratios = f"{seconds / totals[0]:.2f} | {tokens / totals[1]:.2f}"
            print(f"| {flips:.0%} | `{label}` | {ratios} | {right:g} of {trials} |")
