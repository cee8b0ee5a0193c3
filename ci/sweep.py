"""Runs every variant of every shipped suite on healthy SGLang: `python ci/sweep.py OUT`.

A suite for GPUs is rehearsed on its twin. Each variant must pass, perhaps within a known gap, or be
one that preflight refuses. Run it again with the same OUT to go on after an interruption. Suites
with servers of several processes need root.
"""

import argparse
import contextlib
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from graphgate.common import project
from graphgate.errors import GraphgateError, InputError
from graphgate.launch.forks import FORKS
from graphgate.plan import processes
from graphgate.plan.builds import Builds
from graphgate.plan.request import Request
from graphgate.preflight import preflight, server_flags
from graphgate.preflight.matrix import read_with_matrix
from graphgate.reports import terminal
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result, VariantResult
from graphgate.suite.load import Suite
from graphgate.twins.twin import Twin

RELEASES = ("1.0.1", "0.5.23")
_ON_LOOPBACK = Path(__file__).with_name("on-loopback")
_FINDINGS_OF_GAPS = ("known_gap", "traffic_in_gap", "none_cancelled")


class Outcome(StrEnum):
    PASS = "pass"
    KNOWN_GAP = "known gap"
    CANNOT_START = "can't start"
    SKIP = "skip"
    FAIL = "fail"
    ERROR = "error"


_ACCEPTED = (Outcome.PASS, Outcome.KNOWN_GAP, Outcome.CANNOT_START, Outcome.SKIP)


@dataclass(frozen=True)
class Row:
    release: str
    suite: str
    variant: str
    outcome: Outcome
    reason: str = ""


def shipped_suites() -> list[str]:
    return sorted(project.named_suites([project.SHIPPED]))


def _is_for_gpus(suite: Suite) -> bool:
    return not suite.path.stem.startswith("cpu-")


def read_suite(name: str, release: str) -> Suite:
    """Reads a shipped suite, with the variants that its matrix adds on this release."""
    file = project.named_suites([project.SHIPPED])[name]
    suite, problems, _ = read_with_matrix(Request(file), Builds(), release)
    if problems:
        raise InputError(*problems)
    return suite


def command(suite: Suite, release: str, folder: Path) -> list[str]:
    """Returns the command that runs all of a suite's variants, or those that the folder lacks."""
    words = [sys.executable, "-m", "graphgate", "run", str(suite.path), "--json"]
    words += ["--engine", f"sglang=={release}", "--out", str(folder)]
    if _is_for_gpus(suite):
        words.append("--twin")
    for name in suite.variants:
        words += ["--variant", name]
    if RunFolder(folder).holds_a_run:
        words.append("--resume")
    if _needs_its_own_network(suite):
        words.insert(0, str(_ON_LOOPBACK))
    return words


def _needs_its_own_network(suite: Suite) -> bool:
    """Says whether it has a server of several processes, which listen on every interface."""
    return any(len(processes.of(variant)) > 1 for variant in suite.variants.values())


def fill_caches(suite: Suite, release: str) -> None:
    """Downloads the release and the packages that it requires, for a run that has no network."""
    request = Request(
        suite.path,
        variants=list(suite.variants),
        engine=f"sglang=={release}",
        twin=_is_for_gpus(suite),
    )
    with contextlib.closing(FORKS):
        preflight(request)


def run(suite: Suite, release: str, folder: Path) -> Result | None:
    """Returns the result that this run printed. The one in its folder may be an earlier run's."""
    if _needs_its_own_network(suite):
        try:
            fill_caches(suite, release)
        except GraphgateError as error:
            terminal.line(f"error: {error}", stderr=True)
            return None
    words = command(suite, release, folder)
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        printed = process.communicate()[0]
    try:
        return Result.model_validate_json(printed)
    except ValueError:
        return None


def refusals(suite: Suite, name: str, release: str) -> list[str]:
    """Returns the reasons for which a release is known not to run a variant."""
    variant = suite.variants[name]
    twin = Twin.named(suite.of(name).spec.model)
    lacks = server_flags.lacking(variant, release)
    return lacks + server_flags.lacking_twin(twin, variant, release)


def rows_of(suite: Suite, release: str, result: Result | None) -> list[Row]:
    """Returns a row for each variant."""
    rows = []
    for name in suite.variants:
        outcome, reason = _outcome(result, name, refusals(suite, name, release))
        rows.append(Row(release, suite.path.stem, name, outcome, reason))
    return rows


def _outcome(result: Result | None, name: str, refused: list[str]) -> tuple[Outcome, str]:
    """Returns a variant's outcome, and the reason if it did not pass."""
    if not result or name not in result.variants:
        return Outcome.ERROR, "its run gave no result; the cause is in the output above"
    variant = result.variants[name]
    if refused and variant.verdict == "error" and not variant.sglang_version:  # it had no server
        return Outcome.CANNOT_START, "; ".join(refused)
    if variant.verdict != "pass":
        return Outcome(variant.verdict), variant.reason
    if result.doubt:
        return Outcome.ERROR, result.reason
    if _has_a_known_gap(variant):
        return Outcome.KNOWN_GAP, ""
    return Outcome.PASS, ""


def _has_a_known_gap(variant: VariantResult) -> bool:
    findings = list(variant.findings)
    for _, _, check in variant.parts():
        findings += check.findings
    return any(finding.kind in _FINDINGS_OF_GAPS for finding in findings)


def show(rows: list[Row], releases: list[str]) -> None:
    """Prints the table, then the reasons, then each release's totals."""
    outcomes: dict[tuple[str, str], dict[str, Outcome]] = {}
    for row in rows:
        outcomes.setdefault((row.suite, row.variant), {})[row.release] = row.outcome
    table = []
    for names, by_release in outcomes.items():
        table.append([*names, *(by_release.get(release, "-") for release in releases)])
    terminal.table(["suite", "variant", *releases], table)
    for row in rows:
        if row.reason:
            terminal.line(f"{row.suite}, {row.variant}, {row.release}: {row.outcome}: {row.reason}")
    for release in releases:
        counts = Counter(row.outcome for row in rows if row.release == release)
        totals = [f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome]]
        terminal.line(f"SGLang {release}: {', '.join(totals)}")


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, metavar="OUT", help="gets a run folder RELEASE/SUITE")
    only = "only this one; repeatable"
    parser.add_argument("--release", action="append", choices=RELEASES, help=only)
    parser.add_argument("--suite", action="append", choices=shipped_suites(), help=only)
    given = parser.parse_args(words)
    releases = list(dict.fromkeys(given.release or RELEASES))
    rows = []
    for release in releases:
        for name in dict.fromkeys(given.suite or shipped_suites()):
            terminal.line(f"{name} on SGLang {release}", stderr=True)
            suite = read_suite(name, release)
            rows += rows_of(suite, release, run(suite, release, given.out / release / name))
    show(rows, releases)
    return int(any(row.outcome not in _ACCEPTED for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except GraphgateError as error:
        sys.exit(terminal.printable(f"error: {error}"))
    except KeyboardInterrupt:
        sys.exit("interrupted; the same command goes on from here")
