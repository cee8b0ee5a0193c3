"""What graphgate said of each edit: the rows of rows.jsonl, and their tables."""

import fcntl
import statistics
from collections import Counter
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from graphgate.store.result import Result

PASS = "pass"
FAIL_ON_ANSWERS = "fail on answers"
FAIL_BY_A_CRASH = "fail by a crash"
FAIL_BEFORE_ANY_LAUNCH = "fail before any launch"
NO_VERDICT = "no verdict"
OUTCOMES = (PASS, FAIL_ON_ANSWERS, FAIL_BY_A_CRASH, FAIL_BEFORE_ANY_LAUNCH, NO_VERDICT)
_CRASHES = ("crash", "traffic_crash")  # the kinds of findings


class Row(BaseModel):
    """One run on one edit."""

    name: str
    outcome: str = NO_VERDICT
    seconds: int
    chosen: list[str] = []  # the variants, as twin/variant
    failed: list[str] = []  # the names of the checks that failed
    untested: bool = False  # it has no verdict only because a part of the edit was not tested
    verdict: str  # all that the run printed at its end
    folder: str
    diff: str
    bisect: str = ""

    def with_result(self, result: Result) -> Self:
        """Return the row with what the run's result.json says."""
        chosen = []
        for run in result.chosen:
            chosen += [f"{run.model}/{variant}" for variant in run.variants]
        fields = {
            "outcome": _outcome(result),
            "chosen": chosen,
            "failed": _failed_checks(result),
            "untested": result.untested,
        }
        return self.model_copy(update=fields)


def _outcome(result: Result) -> str:
    """Say which of the table's outcomes a run has."""
    if result.verdict == "pass":
        return PASS
    if result.verdict != "fail":
        return NO_VERDICT
    if not result.chosen:
        return FAIL_BEFORE_ANY_LAUNCH
    for variant in result.variants.values():
        for check in (variant, *variant.all_checks()):
            for finding in check.findings:
                if finding.verdict == "fail" and finding.kind in _CRASHES:
                    return FAIL_BY_A_CRASH
    return FAIL_ON_ANSWERS


def _failed_checks(result: Result) -> list[str]:
    """Name the checks that failed on any variant."""
    names = set()
    for variant in result.variants.values():
        for _, name, check in variant.parts():
            if check.verdict == "fail":
                names.add(name)
    return sorted(names)


def read_rows(out: Path) -> dict[str, Row]:
    """Return the latest row of each edit."""
    rows = {}
    with (out / "rows.jsonl").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        file.seek(0)
        for line in file:
            row = Row.model_validate_json(line)
            rows[row.name] = row
    return rows


def append_row(out: Path, row: Row) -> None:
    """Add a row. Other processes may be reading and adding too."""
    with (out / "rows.jsonl").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(row.model_dump_json() + "\n")


def print_tables(rows: list[Row], planned: int) -> None:
    """Print each edit's outcome, and then how many have each outcome."""
    print("| Edit | Outcome | Time | Checks that failed | Bisect |\n|---|---|---|---|---|")
    for row in rows:
        failed = ", ".join(row.failed)
        print(f"| {row.name} | {row.outcome} | {row.seconds} s | {failed} | {row.bisect} |")
    if not rows:
        return
    counts = Counter(row.outcome for row in rows)
    columns = {"Run": f"{len(rows)} of {planned}"}
    for outcome in OUTCOMES:
        columns[outcome.capitalize()] = str(counts[outcome])
    columns["Median time"] = f"{statistics.median(row.seconds for row in rows):.0f} s"
    print(f"\n| {' | '.join(columns)} |")
    print("|---" * len(columns) + "|")
    print(f"| {' | '.join(columns.values())} |")
