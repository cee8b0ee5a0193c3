"""Tables for the terminal. Nothing in them is read as markup."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import yaml
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from graphgate.common import secrets
from graphgate.common.heartbeat import HEARTBEAT
from graphgate.reports import sentences, wording
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result, VariantResult
from graphgate.store.variant_folder import VariantFolder

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow", "warn": "yellow"}
_MOST_ROWS = 5  # report.html has them all


def printable(text: str) -> str:
    """Without secrets, and without anything that a terminal or a CI log would obey."""
    return wording.visible(secrets.hide(text)).replace("##[", "## [")


class _Console(Console):
    """A reader that has gone away, or a full disk, must cost neither the run nor its exit code."""

    def on_broken_pipe(self) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())

    def print(self, *objects: Any, **options: Any) -> None:
        HEARTBEAT.heard()
        try:
            super().print(*objects, **options)
        except OSError:
            self.on_broken_pipe()


def console(stderr: bool = False) -> Console:
    made = _Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200  # a log has no edge to wrap at
    return made


def line(text: str = "", verdict: str = "", stderr: bool = False) -> None:
    console(stderr).print(printable(text), style=_STYLES.get(verdict), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in header:
        made.add_column(printable(title), overflow="fold")
    for row in rows:
        made.add_row(*(Text(printable(cell), _STYLES.get(cell, "")) for cell in map(str, row)))
    if made.rows:
        console().print(made)


def variant_to_paste(name: str, variant: dict[str, object]) -> None:
    line("\n" + yaml.safe_dump({"variants": {name: variant}}, sort_keys=False))


def show(result: Result, *, brief: bool = False) -> None:
    culprit = sentences.culprit(result)
    if brief:
        _headline(result, culprit)
        return
    rows = []
    for name, variant in result.variants.items():
        for key, scored in variant.evals.items():
            rows.append([*wording.eval_row(name, key, scored), scored.verdict, variant.verdict])
    table([*wording.EVAL_COLUMNS, "this eval", "the variant"], rows)
    for text in wording.sides(result):
        line(text)
    for name, variant in result.variants.items():
        _details(name, variant)
    for name, variant in result.variants.items():
        if variant.verdict == "pass" or name == culprit:
            continue
        if culprit and (in_brief := sentences.alike(result, name, culprit)):
            line(f"\n{variant.verdict.upper():5} {in_brief}", variant.verdict)
        else:
            _verdict(result, name)
    _verdict(result, culprit)
    if result.repeat_command:
        line(f"To repeat it: {result.repeat_command}")


def show_with_logs(result: Result, folder: RunFolder) -> None:
    """For a job whose files are gone once it ends: all that it takes to act on the verdict."""
    for name, own in VariantFolder.all_in(folder).items():
        if result.variants[name].verdict == "error" and (tail := wording.log_tail(own.failed_log)):
            line("\n| ".join([f"\nThe end of {name}'s server log:", *tail]))
    show(result)


def _details(name: str, variant: VariantResult) -> None:
    for key, scored in variant.evals.items():
        if wording.fair(scored):
            line(f"{name} {key}: points against {wording.differences(scored)}")
    if variant.probes:
        line(f"{name}: probes: {wording.tally(variant.probes.values())}")
    # The failed probes and the lead finding come later, with the verdict.
    others = {key: probe for key, probe in variant.probes.items() if probe.verdict != "fail"}
    lead = variant.lead(variant.verdict) if variant.verdict != "pass" else None
    for verdict, sentence in wording.findings(variant.model_copy(update={"probes": others}), lead):
        line(f"{name}: {verdict}: {sentence}", verdict)


def _headline(result: Result, name: str | None) -> None:
    verdict = result.variants[name].verdict if name else result.verdict
    first, *rest = sentences.headline(result, name)
    line(f"\n{verdict.upper():5} {first}", verdict)
    for text in rest:
        line(f"{'':5} {text}")


def _verdict(result: Result, name: str | None) -> None:
    _headline(result, name)
    for scored in result.variants[name].evals.values() if name else ():
        is_worse = any((own.verdict, own.kind) == ("fail", "worse") for own in scored.findings)
        if is_worse and scored.scoring == "likelihood" and scored.comparison:
            for header, rows in wording.breakdown(scored.comparison).items():
                table(header, rows[:_MOST_ROWS])
    probes = result.variants[name].probes if name else {}
    failed = [probe for probe in probes.values() if probe.verdict == "fail"]
    if failed and (failed[0].requests or failed[0].script):
        line(f"To send a failed probe again, in the run folder: {wording.curl_command(failed[0])}")
