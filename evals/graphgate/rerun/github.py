"""The few calls to GitHub's REST API that the bot makes."""

import http.client
import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from email.message import Message
from typing import Any
from urllib.parse import quote

from graphgate.errors import GraphgateError

MOST_FILES = 3000  # GitHub lists no more of a pull request's files than this
COMMENT_LIMIT = 65536
_BOT = "github-actions[bot]"
_PAUSES = (1, 2, 4, 8, 16, 32)  # seconds before each further try
_PATIENCE_SECONDS = 62 * 60  # the rate limit is renewed each hour, and the jobs may take 75 minutes


class GitHubError(GraphgateError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status >= 500


class Repository:
    def __init__(self, api_url: str, name: str, token: str) -> None:
        self._api, self._root, self._token = api_url, f"{api_url}/repos/{name}", token
        self._patience = float(_PATIENCE_SECONDS)

    def can_write(self, login: str) -> bool:
        """`permission` folds the maintain role into write, and triage into read."""
        try:
            data = self._json("GET", f"collaborators/{quote(login, safe='')}/permission")
        except GitHubError as error:
            if error.status == 404:
                return False
            raise
        return data["permission"] in ("admin", "write")

    def pull(self, number: int) -> dict[str, Any]:
        return dict(self._json("GET", f"pulls/{number}"))

    def merge_base(self, base: str, head: str) -> str:
        return str(
            self._json("GET", f"compare/{base}...{head}?per_page=1")["merge_base_commit"]["sha"]
        )

    def changed_files(self, number: int) -> list[str]:
        """Deleted files too, and both names of a renamed one: a test may depend on the old name."""
        entries = self._pages(f"pulls/{number}/files")
        return [e[key] for e in entries for key in ("filename", "previous_filename") if e.get(key)]

    def react(self, comment_id: int, content: str) -> None:
        self._json("POST", f"issues/comments/{comment_id}/reactions", {"content": content})

    def set_status(self, commit: str, context: str, state: str, description: str, url: str) -> None:
        status = {"state": state, "context": context, "target_url": url}
        # GitHub takes 140 characters, and none that needs four bytes.
        status["description"] = re.sub("[\U00010000-\U0010ffff]", "?", description)[:140]
        self._json("POST", f"statuses/{commit}", status)

    def statuses(self, commit: str) -> dict[str, str]:
        """The latest state of each context. GitHub lists the newest first."""
        listed = list(self._pages(f"commits/{commit}/statuses"))
        return {status["context"]: status["state"] for status in reversed(listed)}

    def reply(self, number: int, run_id: int, body: str) -> None:
        """Each command starts one run, which keeps one comment, through its re-runs too."""
        marker = f"<!-- graphgate {run_id} -->"
        if len(encoded := (text := f"{marker}\n{body}").encode()) > COMMENT_LIMIT:
            note = "\n\n… cut short. The whole report is in the run's artifacts."
            kept = encoded[: COMMENT_LIMIT - len(note.encode())].decode(errors="ignore")
            text = kept.rpartition("\n")[0] + note
        for pause in (*_PAUSES, None):
            for comment in self._pages(f"issues/{number}/comments"):
                is_ours = (comment.get("user") or {}).get("login") == _BOT  # anyone can type one
                if is_ours and comment["body"].startswith(marker):
                    self._json("PATCH", f"issues/comments/{comment['id']}", {"body": text})
                    return
            try:  # one that fails may have gone through, so look before trying again
                self._send("POST", f"{self._root}/issues/{number}/comments", {"body": text})
                return
            except GitHubError as error:
                if not (error.may_pass and pause):
                    raise
                time.sleep(pause)

    def _json(self, method: str, path: str, payload: object = None) -> Any:
        return self._call(method, f"{self._root}/{path}", payload)[0]

    def _pages(self, path: str) -> Iterator[dict[str, Any]]:
        url = f"{self._root}/{path}?per_page=100"
        while True:
            page, headers = self._call("GET", url)
            yield from page
            following = re.search(r'<([^>]+)>; rel="next"', headers.get("link", ""))
            if not (following and following[1].startswith(f"{self._api}/")):
                return
            url = following[1]

    def _call(self, method: str, url: str, payload: object = None) -> tuple[Any, Message]:
        """For what can safely be sent twice."""
        for pause in _PAUSES:
            try:
                return self._send(method, url, payload)
            except GitHubError as error:
                if not error.may_pass:
                    raise
                time.sleep(pause)
        return self._send(method, url, payload)

    def _send(self, method: str, url: str, payload: object) -> tuple[Any, Message]:
        """Once, but for waiting out a rate limit."""
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        data = None if payload is None else json.dumps(payload).encode()
        request = urllib.request.Request(url, data, headers, method=method)
        call = f"{method} {url.removeprefix(self._api)}"
        while True:
            try:
                with urllib.request.urlopen(request, timeout=30) as response:
                    return json.load(response), response.headers
            except urllib.error.HTTPError as error:
                said = error.read().decode(errors="replace")[:300]
                wait = _wait(error, said)
                if wait is None or wait > self._patience:
                    message = f"GitHub answered {error.code} to {call}: {said}"
                    raise GitHubError(message, error.code) from None
                print(f"GitHub's rate limit is used up; waiting {wait:.0f} s", flush=True)
                self._patience -= wait
                time.sleep(wait)
            except (OSError, http.client.HTTPException, ValueError) as error:
                raise GitHubError(f"{call} got no whole answer from GitHub: {error}") from None


def _wait(error: urllib.error.HTTPError, said: str) -> float | None:
    """Seconds until a rate limit lifts, or None for anything else. A 403 can be either."""
    if error.code not in (403, 429):
        return None
    if "retry-after" in error.headers:
        return max(1, float(error.headers["retry-after"]))
    if error.headers.get("x-ratelimit-remaining") == "0":
        return max(1, float(error.headers["x-ratelimit-reset"]) - time.time())
    return 60 if "rate limit" in said else None
