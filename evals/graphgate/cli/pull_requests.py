"""`graphgate rerun-test`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from graphgate.cli.options import AsJson
from graphgate.common import project


def rerun_test(
    comment: Annotated[str, Argument(help='Such as "/rerun-test test_file.py::Class".')],
    changed_file: Annotated[list[Path] | None, Option(help="For --changed. Repeatable.")] = None,
    base: Annotated[str, Option(help="The base branch of --changed and --against-base.")] = "main",
    run: Annotated[bool, Option("--run", help="Run the jobs here, one after another.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the jobs that a pull request's comment selects, or run them."""
    from graphgate.plan.request import stamped_folder
    from graphgate.preflight.runners import read_runners
    from graphgate.reports import terminal
    from graphgate.rerun import changes, command, jobs, select
    from graphgate.store.result import EXIT_CODES

    root, asked = project.own_root(), command.parse(comment)
    changed = changed_file or (changes.from_git(base) if asked.changed else [])
    start = base if changed_file or not asked.changed else changes.merge_base(base)[1][:12]
    selected = select.select(asked, root, changed, read_runners(root), start)
    if as_json:
        print(json.dumps({"include": [job.model_dump() for job in selected]}))
    if not selected:
        terminal.line(changes.nothing_selected(changed), stderr=as_json)
    elif not as_json:
        rows = ([j.runner, f"{j.est_time / 60:.0f} min", shlex.join(j.command)] for j in selected)
        terminal.table(["runner", "estimate", "command"], rows)
        if root != Path.cwd():
            terminal.line(f"The commands run in {root}")
    if not (run and selected):
        return
    out = stamped_folder("rerun-test")
    against = changes.merge_base(base)[1] if asked.against_base else None
    for index, job in enumerate(selected):
        jobs.run_job(job, root, jobs.job_folder(out, index), against)
    outcome = jobs.gather(selected, out)
    for result in outcome.results:
        terminal.show(result)
    others = [[name, check.verdict, check.reason] for name, check in outcome.jobs.items()]
    terminal.table(["job", "verdict", ""], others)
    terminal.line(f"{outcome.verdict.upper()}; the run folders are in {out}", outcome.verdict)
    raise Exit(EXIT_CODES[outcome.verdict])
