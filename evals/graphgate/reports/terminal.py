"""Tables for the terminal. Nothing in them is read as markup."""

import os
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graphgate import secrets
from graphgate.judge.results import Result
from graphgate.reports import wording

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow", "warn": "yellow"}


def printable(text: str) -> str:
    """Without secrets, and without anything that a terminal or a CI log would obey."""
    return wording.visible(secrets.hide(text)).replace("##[", "## [")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has gone away must cost neither the run nor its exit code."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def console(stderr: bool = False) -> Console:
    made = _Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200  # a log has no edge to wrap at
    return made


def line(text: str = "", verdict: str = "", stderr: bool = False) -> None:
    console(stderr).print(printable(text), style=_STYLES.get(verdict), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in header:
        made.add_column(printable(title), overflow="fold")
    for row in rows:
        made.add_row(*(Text(printable(cell), _STYLES.get(cell, "")) for cell in row))
    if made.rows:
        console().print(made)


def show(result: Result) -> None:
    evals = [
        (n, key, e) for n, variant in result.variants.items() for key, e in variant.evals.items()
    ]
    table(
        [*wording.EVAL_COLUMNS, "verdict"],
        ([*wording.eval_row(*row), row[2].verdict] for row in evals),
    )
    for name, key, scored in evals:
        if scored.comparison:
            points = wording.difference(scored.comparison)
            line(f"{name} {key}: points against {result.baseline}: {points}")
    for name, variant in result.variants.items():
        if variant.probes:
            line(f"{name}: probes: {wording.tally(variant.probes.values())}")
        for verdict, sentence in wording.findings(variant):
            line(f"{name}: {verdict}: {sentence}", verdict)
        failed = (probe for probe in variant.probes.values() if probe.verdict == "fail")
        if probe := next(failed, None):
            command = wording.curl_command(probe.requests)
            line(f"{name}: to send it again, in the run folder: {command}")
    line(f"\n{result.verdict.upper()}: {result.reason}", result.verdict)
