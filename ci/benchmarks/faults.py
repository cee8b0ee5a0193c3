"""What `graphgate run --against main` says of real bugs, random mutants and harmless refactors.

    python ci/benchmarks/faults.py OUT [NAME_PATTERN...]

Each is an uncommitted edit in a git repository made from SGLang's wheel. It resumes, and prints a
table of all that OUT holds. Those that are named are run again.
"""

import json
import subprocess
import sys
import time
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import yaml

import mutants
from builds import Checkout

EDITS = Path(__file__).with_suffix(".yaml")
MUTANTS_EACH, RELEASE = 8, "0.5.23"
# A real bug gets these probes first, to save time. What fails them would fail the whole run.
FEW = "text,image,jpeg,same-text,video"
# A mutant may hang.
SOON = ["--set", "server.stall_timeout=30", "--set", "server.startup_timeout=180"]


def apply(package: Path, edits: list[dict[str, Any]]) -> None:
    for edit in edits:
        lines = (file := package / edit["file"]).read_text().splitlines(True)
        start = edit.get("line", 1) - 1
        rest = "".join(lines[start:])
        assert edit["old"] in rest, f"{edit['file']} has no {edit['old']!r}"
        file.write_text("".join(lines[:start]) + rest.replace(edit["old"], edit["new"], 1))


def graphgate(checkout: Checkout, *words: str) -> tuple[dict[str, Any], int]:
    started, command = time.monotonic(), [sys.executable, "-P", "-m", "graphgate", *words, "--json"]
    done = subprocess.run(command, cwd=checkout.path, capture_output=True, text=True)
    said = json.loads(done.stdout) if done.stdout else {"verdict": "refused", "reason": done.stderr}
    return said, round(time.monotonic() - started)


def _outcome(result: dict[str, Any]) -> str:
    variants = result.get("variants", {}).values()
    if result["verdict"] == "pass":
        checks = [check for variant in variants for check in variant["probes"].values()]
        drifts = [one for check in checks for one in check["findings"] if one["kind"] == "drift"]
        return "pass, with a warning" if drifts else "pass"
    if result["verdict"] == "fail":
        kinds = {one["kind"] for variant in variants for one in variant["findings"]}
        return "fail, by a crash" if "crash" in kinds else "fail"
    return "not run" if result.get("untested") else "no verdict"


def _is_by_traffic_alone(result: dict[str, Any]) -> bool:
    failed = set()
    for variant in result.get("variants", {}).values():
        checks = variant["probes"] | variant["evals"] | variant["checks"]
        failed |= {name for name, check in checks.items() if check["verdict"] == "fail"}
    return failed == {"traffic"}


def measure(name: str, fault: dict[str, Any], checkout: Checkout, out: Path) -> dict[str, Any]:
    if "on_main" in fault:  # a bug that the release still has is first mended there
        apply(checkout.package, fault["on_main"])
        checkout.git("commit", "-qam", "Mend the bug")
    apply(checkout.package, fault["edits"])
    try:
        folder = out / f"{name}-{time.strftime('%H%M%S')}"
        command = "run", "--against", "main", *SOON, "--out"
        result: dict[str, Any] = {}
        if name.startswith("bug-") or "probes" in fault:
            few = fault.get("probes", FEW)
            result, seconds = graphgate(checkout, *command, f"{folder}-few", "--probes", few)
        if result.get("verdict") != "fail":
            result, seconds = graphgate(checkout, *command, str(folder))
        row = {"name": name, "outcome": _outcome(result), "seconds": seconds}
        row["chosen"] = [f"{run['model']} {run['variants']}" for run in result.get("chosen", ())]
        row["reason"] = result["reason"]
        row["by_traffic_alone"] = _is_by_traffic_alone(result)
        if fault.get("bisect"):
            ends = ["--good", "main", "--bad", ".", "--out", f"{folder}-bisect"]
            found, seconds = graphgate(checkout, "bisect", result["suite"], *ends)
            row["bisect"] = f"{found['hunks']} in {found['launches']} launches and {seconds} s"
    finally:
        checkout.git("reset", "-q", "--hard", checkout.first)
    return row


def main(out: Path, patterns: list[str]) -> None:
    checkouts = {RELEASE: Checkout(out / RELEASE, RELEASE)}
    faults = yaml.safe_load(EDITS.read_text())
    for name, one in mutants.pick(checkouts[RELEASE].package, MUTANTS_EACH).items():
        edit = {"file": one.file, "line": one.line, "old": one.before, "new": one.after}
        faults[f"mutant-{name}"] = {"edits": [edit]}
    (file := out / "rows.jsonl").touch()
    rows = {row["name"]: row for row in map(json.loads, file.read_text().splitlines())}
    for name, fault in faults.items():
        if any(fnmatch(name, one) for one in patterns) if patterns else name not in rows:
            release = fault.get("release", RELEASE)
            if release not in checkouts:
                checkouts[release] = Checkout(out / release, release)
            rows[name] = measure(name, fault, checkouts[release], out) | {"edit": fault["edits"][0]}
            with file.open("a") as lines:
                print(json.dumps(rows[name]), file=lines)
    for name, row in rows.items():
        outcome = row["outcome"] + ", by traffic alone" * row.get("by_traffic_alone", False)
        print(f"| {name} | {outcome} | {row['seconds']} s | {row.get('bisect', '')} |")
    print(Counter((name.partition("-")[0], row["outcome"]) for name, row in rows.items()))


if __name__ == "__main__":
    (folder := Path(sys.argv[1]).absolute()).mkdir(parents=True, exist_ok=True)
    main(folder, sys.argv[2:])
