"""`graphgate rerun-test`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from graphgate.cli.options import AsJson
from graphgate.common import project

if TYPE_CHECKING:
    from graphgate.rerun.select import Job


def rerun_test(
    comment: Annotated[str, Argument(help='Such as "/rerun-test test_file.py::Class".')],
    changed_file: Annotated[list[Path] | None, Option(help="For --changed. Repeatable.")] = None,
    base: Annotated[str, Option(help="The base branch of --changed and --against-base.")] = "main",
    run: Annotated[bool, Option("--run", help="Run the jobs here, one after another.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the jobs that a pull request's comment selects, or run them."""
    from graphgate.preflight.runners import read_runners
    from graphgate.reports import terminal
    from graphgate.rerun import changes, command, select

    root = project.own_root()
    asked = command.parse(comment)
    changed = changed_file or []
    start = base
    if asked.changed and not changed_file:
        changed = changes.from_git(base)
        start = changes.merge_base(base)[1][:12]
    selected = select.select(asked, root, changed, read_runners(root), start)
    if as_json:
        print(json.dumps({"include": [job.model_dump() for job in selected]}))
    if not selected:
        terminal.line(changes.nothing_selected(changed), stderr=as_json)
        return
    if not as_json:
        _show_jobs(selected, root)
    if run:
        against = changes.merge_base(base)[1] if asked.against_base else None
        raise Exit(_run_jobs(selected, root, against))


def _show_jobs(selected: "list[Job]", root: Path) -> None:
    from graphgate.reports import terminal

    rows = []
    for job in selected:
        rows.append([job.runner, f"{job.est_time / 60:.0f} min", shlex.join(job.command)])
    terminal.table(["runner", "estimate", "command"], rows)
    if root != Path.cwd():
        terminal.line(f"The commands run in {root}")


def _run_jobs(selected: "list[Job]", root: Path, against: str | None) -> int:
    """Run the jobs one after another, show their verdicts, and return the exit code."""
    from graphgate.plan.request import stamped_folder
    from graphgate.reports import terminal
    from graphgate.rerun import jobs
    from graphgate.store.result import EXIT_CODES

    out = stamped_folder("rerun-test")
    for index, job in enumerate(selected):
        jobs.run_job(job, root, jobs.job_folder(out, index), against)
    outcome = jobs.gather(selected, out)
    for result in outcome.results:
        terminal.show(result)
    others = [[name, check.verdict, check.reason] for name, check in outcome.jobs.items()]
    terminal.table(["job", "verdict", ""], others)
    terminal.line(f"{outcome.verdict.upper()}; the run folders are in {out}", outcome.verdict)
    return EXIT_CODES[outcome.verdict]
