"""Runs `graphgate run --against main` with no suite on named edits, for the benchmarks of edits.

Each edit is left uncommitted in a git repository that is made from SGLang's wheel, and gets a row
in OUT/rows.jsonl. Without patterns, the edits that have no row yet are run. With patterns, those
that match are run, even if they have one. Several processes with the same OUT share the work.
"""

import argparse
import fcntl
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from builds import Checkout
from edit_rows import NO_VERDICT, PASS, Row, append_row, print_tables, read_rows
from edits import Edit, apply
from graphgate.store.result import Result

# An edit may hang the server. Only a suite's keys can set these limits.
SHORT_LIMITS = ("--set", "server.stall_timeout=60", "--set", "server.startup_timeout=240")


def graphgate(checkout: Checkout, *words: str) -> tuple[subprocess.CompletedProcess[str], int]:
    """Run a command of graphgate's in a checkout. Return it, and how many seconds it took."""
    command = [sys.executable, "-P", "-m", "graphgate", *words]
    started = time.monotonic()
    finished = subprocess.run(command, cwd=checkout.path, capture_output=True, text=True)
    return finished, round(time.monotonic() - started)


class Runner:
    """Measures edits, one at a time, in checkouts that no other process uses."""

    def __init__(self, out: Path, checkouts_folder: Path, options: list[str]) -> None:
        """`options` go to every run."""
        self._out = out
        self._checkouts_folder = checkouts_folder
        self._options = options
        self._checkouts: dict[str, Checkout] = {}

    def measure(self, name: str, edit: Edit) -> Row:
        """Make an edit, run graphgate on it, and take it back."""
        checkout = self._checkout_of(edit.release)
        try:
            if edit.on_main:
                apply(checkout.package, edit.on_main)
                checkout.git("commit", "-qam", "Mend the bug")
            apply(checkout.package, edit.replacements)
            return self._judge(name, edit, checkout)
        finally:
            checkout.git("reset", "-q", "--hard", checkout.first)

    def _checkout_of(self, release: str) -> Checkout:
        """Return a release's checkout. All have one hash for main, and so share its answers."""
        if release not in self._checkouts:
            self._checkouts[release] = Checkout(self._checkouts_folder / release, release)
        return self._checkouts[release]

    def _judge(self, name: str, edit: Edit, checkout: Checkout) -> Row:
        """Ask the edit's own probes if it names some, and all of them unless those fail it."""
        folder = self._out / "runs" / f"{name}-{time.strftime('%m%d-%H%M%S')}"
        if edit.probes:
            row = self._run(name, checkout, Path(f"{folder}-few"), "--probes", edit.probes)
        if not edit.probes or row.outcome in (PASS, NO_VERDICT):
            row = self._run(name, checkout, folder)
        if edit.bisect and row.outcome not in (PASS, NO_VERDICT):
            row.bisect = _bisect(checkout, Path(row.folder))
        return row

    def _run(self, name: str, checkout: Checkout, folder: Path, *options: str) -> Row:
        """Run graphgate once. Its progress is kept beside the run folder, in a log."""
        folder.parent.mkdir(exist_ok=True)
        words = ["run", "--against", "main", "--out", str(folder), *self._options]
        finished, seconds = graphgate(checkout, *words, *SHORT_LIMITS, *options)
        Path(f"{folder}.log").write_text(finished.stderr)
        row = Row(
            name=name,
            seconds=seconds,
            verdict=finished.stdout.strip() or finished.stderr.strip(),
            folder=str(folder),
            diff=checkout.git("diff"),
        )
        if not (folder / "result.json").exists():  # it was refused, or graphgate itself broke
            return row
        return row.with_result(result_in(folder))


def result_in(folder: Path) -> Result:
    """Read a run folder's result."""
    return Result.model_validate_json((folder / "result.json").read_bytes())


def _bisect(checkout: Checkout, failed_run: Path) -> str:
    """Search for the hunks that failed a run, and say what was found at what cost."""
    ends = ["--good", "main", "--bad", ".", "--out", f"{failed_run}-bisect"]
    finished, seconds = graphgate(checkout, "bisect", result_in(failed_run).suite, *ends, "--json")
    if not finished.stdout:
        return "refused"
    search = json.loads(finished.stdout)
    return f"{search['hunks']} in {search['launches']} launches and {seconds} s"


@contextmanager
def _try_to_lock(out: Path, name: str) -> Iterator[bool]:
    """Hold a lock unless another process has it, and yield whether it is held."""
    (out / "locks").mkdir(exist_ok=True)
    with (out / "locks" / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = True
        except BlockingIOError:
            is_held = False
        yield is_held


@contextmanager
def _free_checkouts_folder(out: Path) -> Iterator[Path]:
    """Hold the first folder for checkouts that no other process is using."""
    for number in itertools.count(1):
        name = f"checkouts-{number}"
        with _try_to_lock(out, name) as is_held:
            if is_held:
                yield out / name
                return


def run_edits(edits: dict[str, Edit], out: Path, options: list[str], *, again: bool) -> None:
    """Measure each edit that no other process measures. With `again`, also those with a row."""
    rows_at_the_start = read_rows(out)
    with _free_checkouts_folder(out) as checkouts_folder:
        runner = Runner(out, checkouts_folder, options)
        for name, edit in edits.items():
            if name in rows_at_the_start and not again:
                continue
            with _try_to_lock(out, name) as is_held:
                if not is_held or read_rows(out).get(name) != rows_at_the_start.get(name):
                    continue
                row = runner.measure(name, edit)
                append_row(out, row)
                print(f"{name}: {row.outcome} in {row.seconds} s", file=sys.stderr)


def main(description: str | None, make_edits: Callable[[], dict[str, Edit]]) -> None:
    """Do what a benchmark's command line asks, with its edits."""
    parser = argparse.ArgumentParser(
        description=description, epilog=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("out", nargs="?", type=Path, help="the folder for rows and runs")
    parser.add_argument("patterns", nargs="*", help="run only these, and run them again")
    parser.add_argument("--deadline", default="15m", help="of each run (default: %(default)s)")
    parser.add_argument("--probes", help="ask only these, which is quicker and shows less")
    parser.add_argument("--list", action="store_true", help="print the edits, and run none")
    arguments = parser.parse_intermixed_args()
    if not (arguments.out or arguments.list):
        parser.error("name a folder, or give --list")

    edits = make_edits()
    if arguments.list:
        for name, edit in edits.items():
            print(name, edit.replacements[0].file)
        return

    matching: dict[str, Edit] = {}
    for pattern in arguments.patterns or ["*"]:
        names = [name for name in edits if fnmatch(name, pattern)]
        if not names:
            parser.error(f"no edit matches {pattern}; --list prints their names")
        matching |= {name: edits[name] for name in names}
    out = arguments.out.absolute()
    out.mkdir(parents=True, exist_ok=True)
    options = ["--deadline", arguments.deadline]
    if arguments.probes:
        options += ["--probes", arguments.probes]
    run_edits(matching, out, options, again=bool(arguments.patterns))
    rows = read_rows(out)
    print_tables([rows[name] for name in edits if name in rows], len(edits))
