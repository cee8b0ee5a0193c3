"""The few calls to GitHub's REST API that the bot and the nightly make."""

import functools
import os
import re
import time
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from github import Auth, Github, GithubException
from github.CommitStatus import CommitStatus
from github.Issue import Issue
from github.PaginatedList import PaginatedList

from graphgate.errors import RequestError

MOST_FILES = 3000  # GitHub lists no more of a pull request's files than this
_BODY_LIMIT = 65535  # of a check run's summary. A comment takes one more
_BOT = "github-actions[bot]"
_NIGHTLY = "<!-- graphgate nightly -->"  # the mark that the nightly's issue begins with
_TITLE_LIMIT = 256
_PAUSES = (1, 2, 4, 8, 16, 32)  # seconds before each further try
_PATIENCE_SECONDS = 62 * 60  # the rate limit is renewed each hour, and the jobs may take 75 minutes
P = ParamSpec("P")
T = TypeVar("T")


class GitHubError(RequestError):
    """GitHub refused a call, or stayed out of reach."""


def _retried(method: Callable[P, T]) -> Callable[P, T]:
    """Make a method wait out a rate limit, and try again if GitHub fails or is unreachable.

    It repeats the whole method. PyGithub repeats one request, and so could post a comment twice.
    """

    @functools.wraps(method)
    def retrying(*args: P.args, **kwargs: P.kwargs) -> T:
        pauses = list(_PAUSES)
        patience = float(_PATIENCE_SECONDS)
        while True:
            try:
                return method(*args, **kwargs)
            except GithubException as error:
                wait = _rate_limit_wait(error)
                if wait and wait <= patience:
                    print(f"GitHub's rate limit is used up; waiting {wait:.0f} s", flush=True)
                    patience -= wait
                    time.sleep(wait)
                    continue
                if error.status < 500 or not pauses:
                    message = f"GitHub answered {error.status} to {method.__name__}: {error.data}"
                    raise GitHubError(message[:400], error.status) from None
            except (OSError, ValueError) as error:
                if not pauses:
                    message = f"{method.__name__} got no whole answer from GitHub: {error}"
                    raise GitHubError(message) from None
            time.sleep(pauses.pop(0))

    return retrying


def _rate_limit_wait(error: GithubException) -> float | None:
    """Return the seconds until a rate limit lifts, or None for another error.

    A 403 can be either.
    """
    headers = error.headers or {}
    if error.status not in (403, 429):
        return None
    if "retry-after" in headers:
        return max(1, float(headers["retry-after"]))
    if headers.get("x-ratelimit-remaining") == "0":
        return max(1, float(headers["x-ratelimit-reset"]) - time.time())
    if "rate limit" in str(error):
        return 60
    return None


class GitHubRepository:
    """One repository on GitHub. A call that fails for good raises GitHubError."""

    def __init__(self, api_url: str, name: str, token: str) -> None:
        self._repo = Github(
            auth=Auth.AppAuthToken(token),  # which is sent as a bearer token
            base_url=api_url,
            api_version="2022-11-28",
            timeout=30,
            per_page=100,
            lazy=True,
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
        ).get_repo(name)

    @_retried
    def can_write(self, login: str) -> bool:
        """Say whether a user has write access.

        GitHub folds the maintain role into write, and triage into read.
        """
        try:
            return self._repo.get_collaborator_permission(login) in ("admin", "write")
        except GithubException as error:
            if error.status == 404:
                return False
            raise

    @_retried
    def pull(self, number: int) -> dict[str, Any]:
        return self._repo.get_pull(number).raw_data

    @_retried
    def merge_base(self, base: str, head: str) -> str:
        return self._repo.compare(base, head, comparison_commits_per_page=1).merge_base_commit.sha

    @_retried
    def changed_files(self, number: int) -> list[str]:
        """List the files that a pull request changes.

        Deleted files count, and both names of a renamed one: a test may depend on the old name.
        """
        names = []
        for file in self._repo.get_pull(number).get_files():
            names += [file.filename, file.previous_filename]
        return [name for name in names if name]

    @_retried
    def react(self, number: int, comment_id: int, content: str) -> None:
        self._repo.get_issue(number).get_comment(comment_id).create_reaction(content)

    @_retried
    def set_status(self, commit: str, context: str, state: str, description: str, url: str) -> None:
        self._repo.get_commit(commit).create_status(state, url, _one_line(description), context)

    @_retried
    def statuses(self, commit: str) -> dict[str, str]:
        """Return the latest state of each context of a commit. GitHub lists the newest first."""
        url = f"{self._repo.url}/commits/{commit}/statuses"  # PyGithub's own is the legacy route
        listed = list(PaginatedList(CommitStatus, self._repo.requester, url))
        return {status.context: status.state for status in reversed(listed)}

    @_retried
    def set_check(
        self, commit: str, name: str, conclusion: str | None, title: str, summary: str
    ) -> None:
        """Update the check run that this workflow run has left open, or else create one.

        With no conclusion it stays open. Of the check runs with one name, GitHub shows the latest.
        """
        run_id = os.environ["GITHUB_RUN_ID"]
        fields: dict[str, Any] = {"status": "in_progress"}
        if conclusion:
            fields = {"status": "completed", "conclusion": conclusion}
        fields["output"] = {"title": _one_line(title), "summary": _within_limit(summary)}
        for check in self._repo.get_commit(commit).get_check_runs(name, "in_progress", "all"):
            if check.external_id == run_id:
                check.edit(**fields)
                return
        self._repo.create_check_run(name, commit, external_id=run_id, **fields)

    @_retried
    def reply(self, number: int, run_id: int, body: str) -> None:
        """Update the comment of this workflow run, or else post it.

        Each command starts one run, which keeps one comment, through its re-runs too.
        """
        marker = f"<!-- graphgate {run_id} -->"
        text = _within_limit(f"{marker}\n{body}")
        issue = self._repo.get_issue(number)
        for comment in issue.get_comments():
            is_ours = comment.user and comment.user.login == _BOT  # anyone can type a marker
            if is_ours and comment.body.startswith(marker):
                issue.get_comment(comment.id).edit(text)
                return
        issue.create_comment(text)

    @_retried
    def file(self, path: str, branch: str) -> str | None:
        """Return the text of a file on a branch, or None if there is no such file."""
        try:
            contents = self._repo.get_contents(path, branch)
            if isinstance(contents, list):  # the path is a folder's
                return None
            return contents.decoded_content.decode()
        except GithubException as error:
            if error.status == 404:
                return None
            raise

    @_retried
    def open_nightly_issue(self, title: str, body: str) -> None:
        """Open the nightly's issue, or update the one that is open.

        An edit notifies nobody, so a new title also gets a comment.
        """
        title = title[:_TITLE_LIMIT]
        body = _within_limit(f"{_NIGHTLY}\n{body}")
        listed = self._nightly_issue()
        if not listed:
            self._repo.create_issue(title, body)
            return
        issue = self._repo.get_issue(listed.number)
        issue.edit(title=title, body=body)
        if listed.title != title:
            issue.create_comment(body)

    @_retried
    def close_nightly_issue(self, why: str) -> None:
        listed = self._nightly_issue()
        if listed:
            issue = self._repo.get_issue(listed.number)
            issue.edit(state="closed", state_reason="completed")
            issue.create_comment(why)

    def _nightly_issue(self) -> Issue | None:
        for issue in self._repo.get_issues(state="open", creator=_BOT):
            if (issue.body or "").startswith(_NIGHTLY):
                return issue
        return None


def _one_line(text: str) -> str:
    """Fit a text into a status, which takes 140 characters, and none that needs four bytes."""
    return re.sub("[\U00010000-\U0010ffff]", "?", text)[:140]


def _within_limit(text: str) -> str:
    """Cut a text at a line's end if it is too long for GitHub, and say so below it."""
    if len(text.encode()) <= _BODY_LIMIT:
        return text
    note = "\n\n… cut short. The whole report is in the run's artifacts."
    kept = text.encode()[: _BODY_LIMIT - len(note.encode())].decode(errors="ignore")
    return kept.rpartition("\n")[0] + note


def repository() -> GitHubRepository:
    """Return the repository that this workflow runs in."""
    env = os.environ
    return GitHubRepository(env["GITHUB_API_URL"], env["GITHUB_REPOSITORY"], env["GITHUB_TOKEN"])


def run_url() -> str:
    """Return the address of this workflow run's page."""
    url = "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}"
    return url.format(**os.environ)
