"""`graphgate rerun-test`."""

import json
import shlex
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from graphgate.cli.options import AsJson
from graphgate.common import project

if TYPE_CHECKING:
    from graphgate.rerun.job_record import Job


def rerun_test(
    comment: Annotated[str, Argument(help='Such as "/rerun-test test_file.py::Class".')],
    changed_file: Annotated[list[Path] | None, Option(help="For --changed. Repeatable.")] = None,
    base: Annotated[str, Option(help="The base branch of --changed and --against-base.")] = "main",
    run: Annotated[bool, Option("--run", help="Run the jobs here, one after another.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the jobs that a pull request's comment selects, or run them."""
    from graphgate.preflight.registered_files import CPU_RUNNER
    from graphgate.preflight.runners import read_runners
    from graphgate.reports import terminal
    from graphgate.rerun import changes, command, select
    from graphgate.rerun.order import DEFAULT_CPU

    root = project.own_root()
    asked = command.parse(comment)
    changed = changed_file or []
    start = base
    if asked.changed and not changed_file:
        changed = changes.from_git(base)
        start = changes.merge_base(base)[1][:12]
    runners = read_runners(root)
    selected = select.select(asked, root, changed, runners, start)
    if as_json:
        print(json.dumps({"include": [job.model_dump() for job in selected]}))
    if not selected:
        terminal.line(changes.nothing_selected(changed), stderr=as_json)
        return
    if not as_json:
        _show_jobs(selected, root)
    left_out = asked.changed and changes.left_out(changed, selected)
    if left_out:
        terminal.line(left_out, stderr=as_json)
    if run:
        against = changes.merge_base(base)[1] if asked.against_base else None
        limit = runners.get(CPU_RUNNER, DEFAULT_CPU).limit_minutes
        raise Exit(_run_jobs(selected, root, against, limit))


def _show_jobs(selected: "list[Job]", root: Path) -> None:
    """List the jobs, and before them the rehearsals."""
    from graphgate.reports import terminal
    from graphgate.rerun import rehearsals

    rows = []
    for rehearsal in rehearsals.before(selected):
        command = shlex.join(rehearsal.command)
        rows.append(["a CPU", f"{rehearsals.MINUTES} min", command, "a fail here spares the GPUs"])
    for job in selected:
        rows.append([job.runner, f"{job.est_time / 60:.0f} min", shlex.join(job.command), job.why])
    terminal.table(["runner", "estimate", "command", "why"], rows)
    if root != Path.cwd():
        terminal.line(f"The commands run in {root}")


def _run_jobs(selected: "list[Job]", root: Path, against: str | None, limit_minutes: int) -> int:
    """Run the first stage and then the other jobs, show their verdicts, and return the exit code.

    `limit_minutes` is that of the first stage.
    """
    from graphgate.plan.request import stamped_folder
    from graphgate.reports import terminal
    from graphgate.rerun import first_stage, jobs
    from graphgate.store.result import EXIT_CODES

    out = stamped_folder("rerun-test")
    if first_stage.run(selected, root, out, against, time.time() + 60 * limit_minutes):
        for index, job in enumerate(selected):
            if not job.is_early:
                jobs.run_job(job, root, jobs.job_folder(out, index), against)
    outcome = jobs.gather(selected, out)
    for result in outcome.results:
        terminal.show(result)
    others = [[name, check.verdict, check.reason] for name, check in outcome.jobs.items()]
    terminal.table(["job", "verdict", ""], others)
    for rehearsed in outcome.rehearsals:
        terminal.line(rehearsed.account())
        if rehearsed.objection:
            terminal.line(rehearsed.objection.reason)
        if rehearsed.result and rehearsed.result.repeat_command:
            terminal.line(f"To repeat it: {rehearsed.result.repeat_command}")
    terminal.line(f"{outcome.verdict.upper()}; the run folders are in {out}", outcome.verdict)
    return EXIT_CODES[outcome.verdict]
