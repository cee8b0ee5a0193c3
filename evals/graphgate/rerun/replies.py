"""What the bot says on a pull request: one reply for each command, and the commit's status."""

import contextlib
import os
import shlex
from typing import get_args

from graphgate.reports import markdown, sentences, step_summary
from graphgate.rerun import command, github, rehearsals, statuses
from graphgate.rerun.github import GitHubError
from graphgate.rerun.jobs import Outcome
from graphgate.rerun.order import Order
from graphgate.rerun.rehearsals import Rehearsed
from graphgate.store.result import Result, Standing


def _post(
    order: Order, lines: list[str], state: statuses.State | None = None, reason: str = ""
) -> None:
    """Write or update the command's reply, and mark the commit if there is a `state`.

    The job's own page gets the text first, as GitHub's API may be out of reach for an hour.
    """
    footer = f"([logs and reports]({github.run_url()}))"
    if order.commit:
        footer = f"on {order.commit} {footer}"
    body = "\n".join([*lines, "", "In reply to", "", markdown.code(order.line), "", footer])
    step_summary(body)
    try:
        github.repository().reply(order.number, int(os.environ["GITHUB_RUN_ID"]), body)
    finally:
        if state:
            statuses.mark(order, state, reason, body)


def announce(order: Order) -> None:
    """Reply with the jobs that are about to run, or with why there are none."""
    if order.comment_id:
        with contextlib.suppress(GitHubError):  # the reply says as much
            github.repository().react(order.number, order.comment_id, "eyes")
    if order.refusal:
        _post(order, ["## ⚠️ Nothing was run", "", *map(markdown.code, order.refusal.splitlines())])
    elif not order.jobs:
        _post(order, ["## Nothing to run", "", markdown.text(order.nothing or "")])
    else:
        lines = ["## ⏳ graphgate is checking that the answers are still right", ""]
        for rehearsal in rehearsals.before(order.jobs):
            first = f"Before any GPU is taken, {rehearsal.suite} is rehearsed on its CPU twin."
            lines += [markdown.text(first), ""]
        lines += _selection(order) + _left_out(order)
        _post(order, lines, state="running", reason="running")


def _selection(order: Order) -> list[str]:
    """Return the table of the selected jobs, each with its cost and the reason for it."""
    rows = []
    for job in order.jobs:
        short_name = job.name.rpartition("/")[2]
        where = "GPUs" if job.gpus else "a CPU"
        rows.append([short_name, f"{job.est_time / 60:.0f} min on {where}", job.why])
    return markdown.table(["job", "about", "why"], rows)


def _left_out(order: Order) -> list[str]:
    if not order.left_out:
        return []
    return [markdown.text(order.left_out), ""]


def report(order: Order, outcome: Outcome) -> None:
    """Reply with the verdict.

    The gravest news comes first, whether it is a suite's or that of a job outside any.
    """
    results = sorted(outcome.results, key=_gravest_first)
    stopper = outcome.stopping_rehearsal
    if stopper:
        reason, lines = _lead_with_rehearsal(stopper, order, outcome)
    elif results and results[0].standing == outcome.standing:
        reason, lines = _lead_with_suite(results.pop(0), outcome)
    else:
        reason, lines = _lead_with_jobs(order, outcome)
    for rehearsed in outcome.rehearsals:
        if rehearsed is not stopper:
            lines += [markdown.text(rehearsed.account()), ""]
    lines += _left_out(order)
    has_gpu_jobs = any(job.gpus for job in order.jobs)
    if outcome.standing == "untested" and has_gpu_jobs and not order.against_base:
        lines += ["The GPU jobs did not record which lines they ran. To count those, comment:", ""]
        lines += [markdown.code(f"{order.line} {command.AGAINST}"), ""]
    for result in results:
        label = f"{result.suite or 'the change'}: {result.standing}"
        lines += markdown.folded(label, [markdown.summary(result)])
    lines += markdown.folded("Why these jobs were selected", _selection(order))
    _post(order, lines, outcome.standing, reason)


def _gravest_first(result: Result) -> int:
    return get_args(Standing).index(result.standing)


def _lead_with_rehearsal(
    rehearsed: Rehearsed, order: Order, outcome: Outcome
) -> tuple[str, list[str]]:
    """Return the reason and the opening lines of a reply whose GPU jobs a rehearsal stopped.

    It has no table of the twin's variants, as those have the names of the GPUs' own.
    """
    assert rehearsed.result and rehearsed.objection
    options = ["--twin"]  # without the runner's deadline, and its folder for the merge base
    if order.against_base and order.base:
        options += ["--against", order.base[:12]]
    invocation = rehearsed.result.invocation.model_copy(update={"options": options})
    result = rehearsed.result.model_copy(update={"invocation": invocation})

    findings = [rehearsed.objection.reason]
    if result.verdict == "fail":
        findings = sentences.headline(result, sentences.culprit(result))
    lines = [markdown.title(outcome.standing), "", f"**{markdown.text(rehearsed.account())}**", ""]
    for finding in findings:
        lines += [markdown.text(finding), ""]
    if result.repeat_command:
        lines += ["To repeat it, with no GPU:", "", markdown.code(result.repeat_command), ""]
    lines += markdown.folded("The jobs", _table_of_jobs(outcome))
    return rehearsed.objection.reason, lines


def _lead_with_suite(result: Result, outcome: Outcome) -> tuple[str, list[str]]:
    """Return the reason and the opening lines of a reply whose verdict is this result's."""
    table = _table_of_jobs(outcome)
    lines = [markdown.summary(result)]
    if table:
        lines += markdown.folded("The other jobs", table)
    return result.reason, lines


def _lead_with_jobs(order: Order, outcome: Outcome) -> tuple[str, list[str]]:
    """Return the reason and the opening lines of a reply whose verdict is due to no suite."""
    # A job that stopped the others explains the shards that are missing.
    stoppers = {}
    for name, check in outcome.jobs.items():
        if check.verdict != "pass" and check.verdict == outcome.verdict:
            stoppers[name] = check
    deciding_jobs = stoppers or outcome.jobs
    first_name, first_check = next(iter(deciding_jobs.items()))
    reason = "every test passed"
    if stoppers:
        reason = f"{first_name}: {first_check.reason}"
    lines = [markdown.title(outcome.standing), "", f"**{markdown.text(reason)}**", ""]
    lines += _table_of_jobs(outcome)
    if stoppers:
        again = shlex.join(["graphgate", "rerun-test", "--run", order.line])
        lines += ["To repeat it on your machine:", "", markdown.code(again), ""]
    return reason, lines


def _table_of_jobs(outcome: Outcome) -> list[str]:
    """Return the table of the jobs that no suite's result speaks for, or no lines if none."""
    rows = []
    for name, check in outcome.jobs.items():
        rows.append([name, markdown.marked(check.verdict), check.reason])
    return markdown.table(["job", "verdict", ""], rows)
