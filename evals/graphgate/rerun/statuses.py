"""Marks a pull request's head commit with the state of a command.

A commit status has no neutral state, and can't be taken back. So a command that may end neutral
is shown by a check run while it runs, and gets a commit status only for a pass, a fail or an error.
The two have one name, so that a rule which requires `graphgate` takes either, and waits for both.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Literal

from graphgate.reports import terminal
from graphgate.rerun import github
from graphgate.rerun.github import GitHubError
from graphgate.rerun.order import Order
from graphgate.store.result import Standing

State = Standing | Literal["running"]

_NAME = "graphgate"
_STATUSES = {"pass": "success", "fail": "failure", "error": "error", "running": "pending"}
_GRAVEST_FIRST = ("failure", "error", "pending", "success")
CONCLUSIONS = {"pass": "success", "untested": "neutral", "fail": "failure", "error": "failure"}
_REPLACED = f"Not a pass: replaced by the neutral check {_NAME}"


def mark(order: Order, state: State, reason: str, report: str) -> None:
    """Set the commit's status, its check run, or both. Only the check run has room for `report`."""
    assert order.commit
    may_end_neutral = order.against_base or any(job.is_for_the_change for job in order.jobs)
    if may_end_neutral:
        with _if_permitted("checks"):
            conclusion = CONCLUSIONS.get(state)
            github.repository().set_check(order.commit, _NAME, conclusion, reason, report)
    with _if_permitted("statuses"):
        if state == "untested":
            _lift_an_earlier_status(order)
        elif not (state == "running" and may_end_neutral):
            _set_status(order, _STATUSES[state], reason)


@contextlib.contextmanager
def _if_permitted(permission: str) -> Iterator[None]:
    """Only warn if GitHub refuses the block's calls, and name the permission that they need."""
    try:
        yield
    except GitHubError as error:
        if error.status not in (403, 404):
            raise
        fix = f"Give this job the permission `{permission}: write`"
        terminal.line(f"warning: the commit was not marked: {error}. {fix}")


def _context(order: Order) -> str:
    """Name the status of this command, alike for all that select the same jobs."""
    selection = repr([[job.command for job in order.jobs], order.against_base])
    job_name = order.jobs[-1].name.rpartition("/")[2][:150]
    digest = hashlib.sha256(selection.encode()).hexdigest()[:6]
    return f"{_NAME}: {job_name} ({digest})"


def _lift_an_earlier_status(order: Order) -> None:
    """Take the red off a command that went wrong once, which only a `success` can do."""
    assert order.commit
    if _context(order) in github.repository().statuses(order.commit):
        _set_status(order, "success", _REPLACED)


def _set_status(order: Order, status: str, reason: str) -> None:
    """Set one for the command, and one over all commands: a pass must not hide an earlier fail."""
    assert order.commit
    repository = github.repository()
    context = _context(order)
    repository.set_status(order.commit, context, status, reason, github.run_url())
    by_context = {context: status}
    for other, its_status in repository.statuses(order.commit).items():
        if other.startswith(f"{_NAME}: "):
            by_context.setdefault(other, its_status)
    worst = min(by_context, key=lambda name: _GRAVEST_FIRST.index(by_context[name]))
    description = reason if worst == context else f"see {worst}"
    repository.set_status(order.commit, _NAME, by_context[worst], description, github.run_url())
