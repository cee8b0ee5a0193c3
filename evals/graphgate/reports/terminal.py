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
from graphgate.reports import remarks, sentences, wording
from graphgate.store.folder import RunFolder
from graphgate.store.result import EvalResult, Result, VariantResult
from graphgate.store.variant_folder import VariantFolder

_STYLES = {"pass": "green", "fail": "bold red", "error": "bold yellow", "warn": "yellow"}
_MOST_ROWS = 5  # report.html has them all


def printable(text: str) -> str:
    """Return the text without secrets, or anything that a terminal or a CI log would obey."""
    return wording.visible(secrets.hide(text)).replace("##[", "## [")


class _Console(Console):
    """A console on which a closed pipe or a full disk costs neither the run nor its exit code."""

    def on_broken_pipe(self) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())

    def print(self, *objects: Any, **options: Any) -> None:
        HEARTBEAT.heard()
        try:
            super().print(*objects, **options)
        except OSError:
            self.on_broken_pipe()


def console(stderr: bool = False) -> Console:
    """Make a console for standard output, or for standard error."""
    made = _Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200  # a log has no edge to wrap at
    return made


def line(text: str = "", verdict: str = "", stderr: bool = False) -> None:
    """Print a line, in the colour of its verdict if it has one."""
    console(stderr).print(printable(text), style=_STYLES.get(verdict), soft_wrap=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table, unless it has no rows. A cell that is a verdict gets its colour."""
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for title in header:
        made.add_column(printable(title), overflow="fold")
    for row in rows:
        cells = []
        for value in row:
            cells.append(Text(printable(str(value)), _STYLES.get(str(value), "")))
        made.add_row(*cells)
    if made.rows:
        console().print(made)


def variant_to_paste(name: str, variant: dict[str, object]) -> None:
    """Print a variant as the YAML that a suite would have."""
    line("\n" + yaml.safe_dump({"variants": {name: variant}}, sort_keys=False))


def show(result: Result, *, brief: bool = False) -> None:
    """Print a run's scores and findings. Its verdict comes last, and if `brief`, alone."""
    culprit = sentences.culprit(result)
    if brief:
        _show_headline(result, culprit)
        return
    _show_scores(result)
    for text in wording.sides(result):
        line(text)
    for name, variant in result.variants.items():
        _show_details(name, variant)
    for name, variant in result.variants.items():
        if not variant.needs_attention or name == culprit:
            continue
        in_brief = culprit and sentences.alike(result, name, culprit)
        if in_brief:
            line(f"\n{variant.verdict.upper():5} {in_brief}", variant.verdict)
        else:
            _show_verdict(result, name)
    _show_verdict(result, culprit)
    if result.repeat_command:
        line(f"To repeat it: {result.repeat_command}")


def show_with_logs(result: Result, folder: RunFolder) -> None:
    """Print the end of each log that tells of an error too, for a job that keeps no files."""
    for name, variant in VariantFolder.all_in(folder).items():
        if result.variants[name].verdict != "error":
            continue
        tail = wording.log_tail(variant.failed_log)
        if tail:
            line("\n| ".join([f"\nThe end of {name}'s server log:", *tail]))
    show(result)


def _show_scores(result: Result) -> None:
    rows = []
    for name, variant in result.variants.items():
        for eval_name, scored in variant.evals.items():
            figures = wording.eval_row(name, eval_name, scored)
            rows.append([*figures, scored.verdict, variant.verdict])
    table([*wording.EVAL_COLUMNS, "this eval", "the variant"], rows)


def _show_details(name: str, variant: VariantResult) -> None:
    """Print a variant's comparisons, and those findings that its verdict will not tell."""
    for eval_name, scored in variant.evals.items():
        if wording.fair(scored):
            line(f"{name} {eval_name}: points against {wording.differences(scored)}")
    if variant.probes:
        line(f"{name}: probes: {wording.tally(variant.probes.values())}")
    # The failed probes and the lead finding come later, with the verdict.
    not_failed = {key: probe for key, probe in variant.probes.items() if probe.verdict != "fail"}
    lead = None
    if variant.verdict == "skip":
        line(variant.reason)
        return
    if variant.verdict != "pass":
        lead = variant.lead(variant.verdict)
    for verdict, sentence in remarks.of(variant.model_copy(update={"probes": not_failed}), lead):
        line(f"{name}: {verdict}: {sentence}", verdict)


def _show_headline(result: Result, name: str | None) -> None:
    """Print the verdict of a variant, or for None that of the whole run."""
    verdict = result.variants[name].verdict if name else result.verdict
    first, *rest = sentences.headline(result, name)
    line(f"\n{verdict.upper():5} {first}", verdict)
    for text in rest:
        line(f"{'':5} {text}")


def _show_verdict(result: Result, name: str | None) -> None:
    """Print the headline, where likelihoods fell, and how to send the first failed probe again."""
    _show_headline(result, name)
    if not name:
        return
    variant = result.variants[name]
    for scored in variant.evals.values():
        if scored.scoring == "likelihood" and scored.comparison and _has_failed_as_worse(scored):
            for header, rows in wording.breakdown(scored.comparison).items():
                table(header, rows[:_MOST_ROWS])
    failed = [probe for probe in variant.probes.values() if probe.verdict == "fail"]
    if failed and (failed[0].requests or failed[0].script):
        line(f"To send a failed probe again, in the run folder: {wording.curl_command(failed[0])}")


def _has_failed_as_worse(scored: EvalResult) -> bool:
    return any(finding.verdict == "fail" and finding.kind == "worse" for finding in scored.findings)
