"""The few calls to GitHub's REST API that the bot makes."""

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
_TRIES = 4
_LONGEST_WAIT_SECONDS = 120


class GitHubError(GraphgateError):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Repository:
    def __init__(self, api_url: str, name: str, token: str) -> None:
        self._api, self._root, self._token = api_url, f"{api_url}/repos/{name}", token

    def can_write(self, login: str) -> bool:
        """`permission` folds the maintain role into write, and triage into read."""
        try:
            data, _ = self._call(
                "GET", f"{self._root}/collaborators/{quote(login, safe='')}/permission"
            )
        except GitHubError as error:
            if error.status == 404:
                return False
            raise
        return data["permission"] in ("admin", "write")

    def pull(self, number: int) -> dict[str, Any]:
        return dict(self._call("GET", f"{self._root}/pulls/{number}")[0])

    def changed_files(self, number: int) -> list[str]:
        """Deleted files too, and both names of a renamed one: a test may depend on the old name."""
        entries = self._pages(f"{self._root}/pulls/{number}/files")
        return [e[key] for e in entries for key in ("filename", "previous_filename") if e.get(key)]

    def keep_comment(self, number: int, run_id: int, body: str) -> None:
        """Update our one comment, or make it. A slow run never replaces a later one's."""
        text = f"<!-- graphgate {run_id} -->\n{body}"
        if len(encoded := text.encode()) > COMMENT_LIMIT:
            note = "\n\n… cut short. The whole report is in the run's artifacts."
            kept = encoded[: COMMENT_LIMIT - len(note.encode())].decode(errors="ignore")
            text = kept.rpartition("\n")[0] + note
        comments = f"{self._root}/issues/{number}/comments"
        for comment in self._pages(comments):
            marker = re.match(r"<!-- graphgate (\d+) -->", comment["body"])
            if marker and (comment.get("user") or {}).get("login") == _BOT:  # anyone can type one
                if int(marker[1]) <= run_id:
                    self._call(
                        "PATCH", f"{self._root}/issues/comments/{comment['id']}", {"body": text}
                    )
                return
        self._call("POST", comments, {"body": text})

    def _pages(self, url: str) -> Iterator[dict[str, Any]]:
        url += "?per_page=100"
        while True:
            page, headers = self._call("GET", url)
            yield from page
            following = re.search(r'<([^>]+)>; rel="next"', headers.get("link", ""))
            if not (following and following[1].startswith(f"{self._api}/")):
                return
            url = following[1]

    def _call(self, method: str, url: str, payload: object = None) -> tuple[Any, Message]:
        headers = {
            "Accept": "application/vnd.github+json",
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        data = None if payload is None else json.dumps(payload).encode()
        request = urllib.request.Request(url, data, headers, method=method)
        tried = 0
        while True:
            tried += 1
            try:
                with urllib.request.urlopen(request, timeout=30) as response:
                    return json.load(response), response.headers
            except urllib.error.HTTPError as error:
                said = error.read().decode(errors="replace")[:300]
                wait = _wait(error, said, method)
                if wait is None or wait > _LONGEST_WAIT_SECONDS or tried == _TRIES:
                    path = url.removeprefix(self._api)
                    raise GitHubError(
                        f"GitHub answered {error.code} to {method} {path}: {said}", error.code
                    ) from None
                time.sleep(wait)


def _wait(error: urllib.error.HTTPError, said: str, method: str) -> float | None:
    """Seconds before another try, or None for a refusal. A 403 can be either."""
    if error.code in (403, 429):
        if "retry-after" in error.headers:
            return float(error.headers["retry-after"])
        if error.headers.get("x-ratelimit-remaining") == "0":
            return max(0, float(error.headers["x-ratelimit-reset"]) - time.time())
        return 60 if "rate limit" in said else None
    return 1 if error.code >= 500 and method != "POST" else None  # a POST may have gone through
