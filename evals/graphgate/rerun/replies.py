"""What the bot says on a pull request: one reply for each command, and the commit's status."""

import contextlib
import os
import shlex
from typing import get_args

from graphgate.reports import markdown, step_summary
from graphgate.rerun import command, github, statuses
from graphgate.rerun.github import GitHubError
from graphgate.rerun.jobs import Outcome
from graphgate.rerun.order import Order
from graphgate.store.result import Standing


def _post(
    order: Order, lines: list[str], state: statuses.State | None = None, reason: str = ""
) -> None:
    """The job's own page gets it first, as GitHub's API may be out of reach for an hour."""
    on = f"on {order.commit} " if order.commit else ""
    link = f"[logs and reports]({github.run_url()})"
    body = "\n".join([*lines, "", f"In reply to\n\n{markdown.code(order.line)}\n\n{on}({link})"])
    step_summary(body)
    try:
        github.repository().reply(order.number, int(os.environ["GITHUB_RUN_ID"]), body)
    finally:
        if state:
            statuses.mark(order, state, reason, body)


def announce(order: Order) -> None:
    if order.comment_id:
        with contextlib.suppress(GitHubError):  # the reply says as much
            github.repository().react(order.number, order.comment_id, "eyes")
    if order.refusal:
        _post(order, ["## ⚠️ Nothing was run", "", *map(markdown.code, order.refusal.splitlines())])
    elif not order.jobs:
        _post(order, ["## Nothing to run", "", markdown.text(order.nothing or "")])
    else:
        rows = ([job.name.rpartition("/")[2], f"{job.est_time / 60:.0f} min"] for job in order.jobs)
        lines = ["## ⏳ graphgate is checking that the answers are still right", ""]
        _post(order, [*lines, *markdown.table(["job", "about"], rows)], "running", "running")


def report(order: Order, outcome: Outcome) -> None:
    """The gravest news comes first, whether it is a suite's or that of a job outside any."""
    results = sorted(outcome.results, key=lambda result: get_args(Standing).index(result.standing))
    is_due_to_a_suite = bool(results) and results[0].standing == outcome.standing
    # A job that stopped the others explains the shards that are missing.
    stoppers = {n: c for n, c in outcome.jobs.items() if c.verdict == outcome.verdict != "pass"}
    rows = ([name, markdown.marked(c.verdict), c.reason] for name, c in outcome.jobs.items())
    table = markdown.table(["job", "verdict", ""], rows)
    if is_due_to_a_suite:
        reason, lines = results[0].reason, [markdown.summary(results.pop(0))]
        lines += markdown.folded("The other jobs", table) if table else []
    else:
        name, check = next(iter((stoppers or outcome.jobs).items()))
        reason = f"{name}: {check.reason}" if stoppers else "every test passed"
        lines = [markdown.title(outcome.standing), "", f"**{markdown.text(reason)}**", "", *table]
        if stoppers:
            again = shlex.join(["graphgate", "rerun-test", "--run", order.line])
            lines += ["To repeat it on your machine:", "", markdown.code(again), ""]
    has_gpu_jobs = any(job.gpus for job in order.jobs)
    if outcome.standing == "untested" and has_gpu_jobs and not order.against_base:
        lines += ["The GPU jobs did not record which lines they ran. To count those, comment:", ""]
        lines += [markdown.code(f"{order.line} {command.AGAINST}"), ""]
    for result in results:
        label = f"{result.suite or 'the change'}: {result.standing}"
        lines += markdown.folded(label, [markdown.summary(result)])
    _post(order, lines, outcome.standing, reason)
