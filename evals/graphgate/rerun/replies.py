"""What the bot says on a pull request: one reply for each command, and the commit's status."""

import contextlib
import hashlib
import os
import shlex

from graphgate.reports import markdown, step_summary, terminal
from graphgate.rerun import github
from graphgate.rerun.github import GitHubError
from graphgate.rerun.jobs import Outcome
from graphgate.rerun.order import Order
from graphgate.store.result import RANKING

_CONTEXT = "graphgate"
_STATES = {"pass": "success", "fail": "failure", "error": "error", "running": "pending"}
_GRAVEST_FIRST = ("failure", "error", "pending", "success")


def _run_url() -> str:
    url = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}"
    return url.format(**os.environ)


def _post(order: Order, lines: list[str], verdict: str | None = None, reason: str = "") -> None:
    """The job's own page gets it first, as GitHub's API may be out of reach for an hour."""
    on = f"on {order.commit} " if order.commit else ""
    about = f"In reply to\n\n{markdown.code(order.line)}\n\n{on}([logs and reports]({_run_url()}))"
    body = "\n".join([*lines, "", about])
    step_summary(body)
    repository = github.repository()
    try:
        repository.reply(order.number, int(os.environ["GITHUB_RUN_ID"]), body)
    finally:
        try:
            if verdict:
                _set_status(order, _STATES[verdict], reason)
        except GitHubError as error:
            if error.status not in (403, 404):  # the workflow's token may not set statuses
                raise
            terminal.line(f"warning: no commit status was set: {error}")


def _set_status(order: Order, state: str, reason: str) -> None:
    """One for the command, and one over all commands: a pass must not hide an earlier fail."""
    assert order.commit
    repository, commit, url = github.repository(), order.commit, _run_url()
    selection = repr([[job.command for job in order.jobs], order.against_base])
    first = order.jobs[-1].name.rpartition("/")[2][:150]
    own = f"{_CONTEXT}: {first} ({hashlib.sha256(selection.encode()).hexdigest()[:6]})"
    repository.set_status(commit, own, state, reason, url)
    states = {own: state}
    for context, other in repository.statuses(commit).items():
        if context.startswith(f"{_CONTEXT}: "):
            states.setdefault(context, other)
    worst = min(states, key=lambda context: _GRAVEST_FIRST.index(states[context]))
    description = reason if worst == own else f"see {worst}"
    repository.set_status(commit, _CONTEXT, states[worst], description, url)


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
    results = sorted(outcome.results, key=lambda result: RANKING.index(result.verdict))
    is_due_to_a_suite = bool(results) and results[0].verdict == outcome.verdict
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
        lines = [markdown.title(outcome.verdict), "", f"**{markdown.text(reason)}**", "", *table]
        if stoppers:
            again = shlex.join(["graphgate", "rerun-test", "--run", order.line])
            lines += ["To repeat it on your machine:", "", markdown.code(again), ""]
    if twins := outcome.unreached:
        lines += [f"{markdown.text(f'On the CPU twins: {twins.reason}')}\n"]
    for result in results:
        lines += markdown.folded(f"{result.suite}: {result.verdict}", [markdown.summary(result)])
    _post(order, lines, outcome.verdict, reason)
