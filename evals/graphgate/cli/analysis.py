"""The commands that read what a run left behind."""

import csv
import sys
from pathlib import Path
from typing import Annotated

from pydantic_core import to_json
from typer import Argument, Exit, Option

from graphgate.cli.options import AsJson
from graphgate.common import files
from graphgate.errors import InputError, Place, Problem


def compare(run_a: Path, run_b: Path, as_json: AsJson = False) -> None:
    """Compare two runs question by question. Either may be a folder of sgl-eval's."""
    from graphgate.reports import terminal, wording
    from graphgate.tools.compare import compare_runs, describe

    found = compare_runs(run_a, run_b)
    if as_json:
        print(to_json(found).decode())
        return
    terminal.line(f"A: {run_a}: {describe(run_a)}\nB: {run_b}: {describe(run_b)}")
    pairs = [(name, variant, c) for name, own in found.items() for variant, c in own.items()]
    summary = []
    for name, variant, c in pairs:
        scores = [f"{score:.1%}" for score in c.scores] if c.scores else ["-", "-"]
        change = f"{wording.difference(c)}, p={c.p_corrected:.2g}"  # there is no gate to give one
        summary.append([name, c.against, variant, *scores, change, len(c.lost), len(c.gained)])
    titles = ["eval", "in A", "in B", "score A", "score B", "points (95% interval)"]
    terminal.table([*titles, "right to wrong", "wrong to right"], summary)
    for name, variant, c in pairs:
        terminal.line(f"{name}: {variant} in B against {c.against} in A, {c.questions} questions")
        terminal.line(f"  median tokens: {c.median_tokens[0]:g} to {c.median_tokens[1]:g}")
        terminal.line(f"  truncated: {c.truncated[0]} to {c.truncated[1]}")
        for label, ids in (("right to wrong", c.lost), ("wrong to right", c.gained)):
            terminal.line(f"  {len(ids)} {label}" + (f": {', '.join(ids)}" if ids else ""))
        for title, groups in (("subject", c.by_subject), ("images", c.by_images)):
            rows = [[k, g.questions, g.correct_before, g.correct_after] for k, g in groups.items()]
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

    found = tool.history(runs)
    if out:
        files.write_atomic(out / "history.html", showing.page(found, out))
        files.write_atomic(out / "history.json", found.model_dump_json() + "\n")
        terminal.line(f"the page is {out / 'history.html'}", stderr=True)
    if as_json:
        print(found.model_dump_json())
    else:
        showing.show(found)


def memory(
    log: Path,
    as_json: AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV, in bytes.")] = False,
) -> None:
    """Show where each rank's memory went, from a server's log."""
    from graphgate.engine import memory_log
    from graphgate.reports import terminal

    with files.open_text(log, errors="replace") as file:
        found = memory_log.read(file)
    if not (found.ranks or found.failure):
        raise InputError(Problem("has none of SGLang's memory lines", Place(log)))
    sizes = memory_log.PARTS | {"free": "free"}
    if as_json:
        print(found.model_dump_json())
    elif as_csv:
        columns = ["rank", *sizes, "token_capacity"]
        rows = ([getattr(rank, column) for column in columns] for rank in found.ranks)
        csv.writer(sys.stdout, lineterminator="\n").writerows([columns, *rows])
    else:
        by_part = [
            [f"{label}, GiB", *(_figure(getattr(r, part), memory_log.GIB) for r in found.ranks)]
            for part, label in sizes.items()
        ]
        by_part.append(["token capacity", *(_figure(r.token_capacity) for r in found.ranks)])
        ranks = [rank.rank or "one rank" for rank in found.ranks]
        terminal.table(["", *ranks], by_part if ranks else [])
        for label, text in (("failure", found.failure), ("advice", found.advice)):
            found.warnings += [f"{label}: {text}"] if text else []
        for line in found.warnings:
            terminal.line(line, "warn")


def _figure(value: int | None, unit: int = 1) -> str:
    return "-" if value is None else f"{value:,}" if unit == 1 else f"{value / unit:.2f}"
