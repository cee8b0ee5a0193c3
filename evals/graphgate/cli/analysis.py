"""The commands that read what a run left behind."""

import csv
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic_core import to_json
from typer import Argument, Exit, Option

from graphgate.cli.options import AsJson
from graphgate.common import files
from graphgate.errors import InputError, Place, Problem

if TYPE_CHECKING:
    from graphgate.engine.memory_log import MemoryReport
    from graphgate.store.result import Comparison


def compare(run_a: Path, run_b: Path, as_json: AsJson = False) -> None:
    """Compare two runs question by question. Either may be a folder of sgl-eval's."""
    from graphgate.reports import terminal
    from graphgate.tools.compare import compare_runs, describe

    by_eval = compare_runs(run_a, run_b)
    if as_json:
        print(to_json(by_eval).decode())
        return
    terminal.line(f"A: {run_a}: {describe(run_a)}\nB: {run_b}: {describe(run_b)}")
    rows = []
    for name, by_variant in by_eval.items():
        for variant, comparison in by_variant.items():
            rows.append([name, comparison.against, variant, *_figures_of(comparison)])
    titles = ["eval", "in A", "in B", "score A", "score B", "points (95% interval)"]
    terminal.table([*titles, "right to wrong", "wrong to right"], rows)
    for name, by_variant in by_eval.items():
        for variant, comparison in by_variant.items():
            _show_in_full(name, variant, comparison)


def _figures_of(comparison: "Comparison") -> list[object]:
    """Return both scores, their difference, and how many questions were lost and gained."""
    from graphgate.reports import wording

    scores = ["-", "-"]
    if comparison.scores:
        scores = [f"{score:.1%}" for score in comparison.scores]
    # The p-value is shown here, as there is no gate to turn it into a verdict.
    change = f"{wording.difference(comparison)}, p={comparison.p_corrected:.2g}"
    return [*scores, change, len(comparison.lost), len(comparison.gained)]


def _show_in_full(name: str, variant: str, comparison: "Comparison") -> None:
    from graphgate.reports import terminal

    sides = f"{variant} in B against {comparison.against} in A"
    terminal.line(f"{name}: {sides}, {comparison.questions} questions")
    tokens_in_a, tokens_in_b = comparison.median_tokens
    terminal.line(f"  median tokens: {tokens_in_a:g} to {tokens_in_b:g}")
    terminal.line(f"  truncated: {comparison.truncated[0]} to {comparison.truncated[1]}")
    for label, ids in (("right to wrong", comparison.lost), ("wrong to right", comparison.gained)):
        line = f"  {len(ids)} {label}"
        if ids:
            line += f": {', '.join(ids)}"
        terminal.line(line)
    for title, groups in (("subject", comparison.by_subject), ("images", comparison.by_images)):
        rows = []
        for key, group in groups.items():
            rows.append([key, group.questions, group.correct_before, group.correct_after])
        terminal.table([title, "questions", "right in A", "right in B"], rows)


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="One run folder, or shards.")],
    out: Annotated[Path | None, Option(help="Merge into this folder.")] = None,
    variant: Annotated[
        list[str] | None,
        Option(help="A variant that the shards must hold. By default, all that are not optional."),
    ] = None,
) -> None:
    """Write a run's reports again, or merge shards and write theirs. Exits with the verdict."""
    from graphgate.reports import markdown, step_summary, terminal, write_reports
    from graphgate.store.folder import RUNS, RunFolder
    from graphgate.store.merge import merge

    folder = RunFolder(runs[0])
    if out or variant or len(runs) > 1:
        folder = RunFolder(out or RUNS / "merged")
        merge([RunFolder(path) for path in runs], folder, variant or ())
    result = write_reports(folder)
    step_summary(markdown.summary(result))
    terminal.line(f"run folder: {folder.path}", stderr=True)
    terminal.show(result)
    raise Exit(result.exit_code)


def history(
    runs: Annotated[
        list[Path],
        Argument(metavar="RUN_OR_FOLDER...", help="Runs, result.json files, or folders of them."),
    ],
    out: Annotated[Path | None, Option(help="Write history.html and history.json here.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say what is failing and since when, and show scores and drift over time."""
    from graphgate.reports import terminal
    from graphgate.tools import history as tool
    from graphgate.tools.history import showing

    kept = tool.history(runs)
    if out:
        files.write_atomic(out / "history.html", showing.page(kept, out))
        files.write_atomic(out / "history.json", kept.model_dump_json() + "\n")
        terminal.line(f"the page is {out / 'history.html'}", stderr=True)
    if as_json:
        print(kept.model_dump_json())
    else:
        showing.show(kept)


def memory(
    log: Path,
    as_json: AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, in bytes.")] = False,
) -> None:
    """Show where each rank's memory went, from a server's log."""
    from graphgate.engine import memory_log

    with files.open_text(log, errors="replace") as file:
        usage = memory_log.read(file)
    if not (usage.ranks or usage.failure):
        raise InputError(Problem("has none of SGLang's memory lines", Place(log)))
    labels = memory_log.PARTS | {"free": "free"}  # by the field of a rank that holds the size
    if as_json:
        print(usage.model_dump_json())
    elif as_csv:
        columns = ["rank", *labels, "token_capacity"]
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow(columns)
        for rank in usage.ranks:
            writer.writerow(getattr(rank, column) for column in columns)
    else:
        _show_memory(usage, labels)


def _show_memory(usage: "MemoryReport", labels: dict[str, str]) -> None:
    """Print a table with a column for each rank, and then any warning and failure."""
    from graphgate.reports import terminal

    if usage.ranks:
        rows = []
        for key, label in labels.items():
            rows.append([f"{label}, GiB", *(_gib(getattr(rank, key)) for rank in usage.ranks)])
        rows.append(["token capacity", *(_count(rank.token_capacity) for rank in usage.ranks)])
        terminal.table(["", *(rank.rank or "one rank" for rank in usage.ranks)], rows)
    for warning in usage.warnings:
        terminal.line(warning, "warn")
    if usage.failure:
        terminal.line(f"failure: {usage.failure}", "warn")
    if usage.advice:
        terminal.line(f"advice: {usage.advice}", "warn")


def _gib(size: int | None) -> str:
    return "-" if size is None else f"{size / 2**30:.2f}"


def _count(count: int | None) -> str:
    return "-" if count is None else f"{count:,}"
