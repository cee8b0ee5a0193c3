"""report.html with 5 variants of 200 answers of 100 KB: `python ci/benchmarks/report_page.py`."""

import json
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from commands import measure, write_rows, write_suite
from simulated_server import SimulatedServer


def main(folder: Path) -> None:
    server, names = SimulatedServer(), [f"v{number}" for number in range(5)]
    server.answer = lambda _: ("Some reasoning. " * 6250 + "\\boxed{1}", 25_000)
    data = write_rows(folder / "rows.jsonl", [{"question": "A problem.", "answer": 1}] * 200)
    suite = write_suite(folder, "gsm8k", data=data.name, threshold=1, max_tokens=32_768)
    suite.write_text(
        json.dumps(json.loads(suite.read_text()) | {"variants": {n: {} for n in names}})
    )
    for name in names:
        measure(
            "graphgate",
            "run",
            suite,
            "--base-url",
            server.url,
            "--variant",
            name,
            "--out",
            folder / name,
        )
    merging = measure(
        "graphgate", "report", *(folder / name for name in names), "--out", folder / "all"
    )
    report = folder / "all/report.html"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        started = time.monotonic()
        page.goto(report.as_uri())
        page.wait_for_selector("#questions summary")
        opened = time.monotonic() - started
    megabytes = report.stat().st_size / 1e6
    print(f"made in {merging.seconds:.1f} s, {megabytes:.1f} MB, opens in {opened:.1f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
