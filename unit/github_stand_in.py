"""The part of GitHub's REST API that the bot uses, on loopback, as GitHub's docs describe it."""

import base64
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

BOT = {"login": "github-actions[bot]"}
PERMISSIONS = {"maintainer": "write", "owner": "admin", "author": "read"}
STATES = {"error", "failure", "pending", "success"}  # of a commit status
CONCLUSIONS = {
    "action_required",
    "cancelled",
    "failure",
    "neutral",
    "skipped",
    "success",
    "timed_out",
}


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.head = {
            "sha": "a" * 40,
            "repo": {"full_name": "fork/repo", "pushed_at": "2026-01-01T00:00:00Z"},
        }
        self.base = "b" * 40  # also the merge base
        self.files, self.comments, self.statuses, self.reactions = [], [], [], []
        self.issues, self.contents = [], {}
        self.check_runs = []
        self.may_write_checks = True
        self.lost_answers = 0  # to POSTs of comments that do go through
        self.refusals = []  # (status, headers, message), each given once; None is a reset
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def status(self):
        """That of the context which a required check names."""
        return [own["state"] for own in self.statuses if own["context"] == "graphgate"][-1]

    def shown(self, name="graphgate"):
        """Give the states of the head commit's latest status and check run with this name."""
        states = {}
        for status in self.statuses:
            if (status["context"], status["commit"]) == (name, self.head["sha"]):
                states["status"] = status["state"]
        for check in self.check_runs:
            if (check["name"], check["head_sha"]) == (name, self.head["sha"]):
                states["check"] = check["conclusion"] or check["status"]
        return states

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def page(self, items):
        url = urlsplit(self.path)
        query = {key: int(own[0]) for key, own in parse_qs(url.query).items() if own[0].isdigit()}
        size, number = min(100, query.get("per_page", 30)), query.get("page", 1)
        link = f'<{self.server.url}{url.path}?per_page={size}&page={number + 1}>; rel="next"'
        more = {"Link": link} if number * size < len(items) else {}
        return self.reply(200, items[(number - 1) * size : number * size], more)

    def save_check_run(self, check, status):
        output = check["output"]
        is_valid = output["title"] and len(output["summary"].encode()) <= 65535
        if check["status"] == "completed":
            is_valid = is_valid and check["conclusion"] in CONCLUSIONS
        if not self.server.may_write_checks:
            return self.reply(403, {"message": "Resource not accessible by integration"})
        if not is_valid:
            return self.reply(422, {"message": "Validation Failed"})
        check["url"] = f"{self.server.url}/repos/org/repo/check-runs/{check['id']}"
        self.server.check_runs[check["id"] : check["id"] + 1] = [check]
        return self.reply(status, check)

    def list_check_runs(self, commit):
        query = {key: values[0] for key, values in parse_qs(urlsplit(self.path).query).items()}
        checks = []
        for check in reversed(self.server.check_runs):
            if (check["head_sha"], check["name"]) == (commit, query["check_name"]):
                checks.append(check)
        if query.get("filter", "latest") == "latest":
            checks = checks[:1]
        checks = [check for check in checks if query.get("status") in (None, check["status"])]
        return self.reply(200, {"total_count": len(checks), "check_runs": checks})

    def answer(self):
        github, path = self.server, urlsplit(self.path).path.removeprefix("/repos/org/repo")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != "Bearer the-token":
            return self.reply(401, {"message": "Bad credentials"})
        if github.refusals:
            status, headers, message = github.refusals.pop(0)
            if status is None:
                return self.connection.close()
            return self.reply(status, {"message": message}, headers)
        body = json.loads(sent or "{}")
        if len(body.get("body", "")) > 65536 or len(body.get("description", "")) > 140:
            return self.reply(422, {"message": "Validation Failed"})
        match self.command, re.sub(r"(?<=/)\d{1,9}\b", "N", path).split("/")[1:]:
            case "GET", ["collaborators", login, "permission"] if login in PERMISSIONS:
                return self.reply(200, {"permission": PERMISSIONS[login]})
            case "GET", ["pulls", "N"]:
                return self.reply(
                    200,
                    {
                        "head": github.head,
                        "base": {"sha": github.base},
                        "changed_files": len(github.files),
                    },
                )
            case "GET", ["compare", _]:
                return self.reply(200, {"merge_base_commit": {"sha": github.base}})
            case "POST", ["check-runs"]:
                new = {"id": len(github.check_runs), "status": "queued", "conclusion": None}
                return self.save_check_run(new | body, 201)
            case "PATCH", ["check-runs", "N"]:
                check = github.check_runs[int(path.rpartition("/")[2])]
                return self.save_check_run(check | body, 200)
            case "GET", ["commits", commit, "check-runs"]:
                return self.list_check_runs(commit)
            case "POST", ["statuses", _] if body["state"] not in STATES:
                return self.reply(422, {"message": "Validation Failed"})
            case "POST", ["statuses", commit]:
                github.statuses.append(body | {"commit": commit})
                return self.reply(201, body)
            case "GET", ["commits", commit, "statuses"]:
                return self.page([s for s in reversed(github.statuses) if s["commit"] == commit])
            case "POST", ["issues", "comments", "N", "reactions"]:
                github.reactions.append((int(path.split("/")[-2]), body["content"]))
                return self.reply(201, body)
            case "GET", ["pulls", "N", "files"]:
                return self.page(github.files[:3000])
            case "GET", ["contents", *names] if "/".join(names) in github.contents:
                content = base64.b64encode(github.contents["/".join(names)]).decode()
                return self.reply(200, {"type": "file", "encoding": "base64", "content": content})
            case "GET", ["issues"]:
                query = {key: own[0] for key, own in parse_qs(urlsplit(self.path).query).items()}
                wanted = query.get("state", "open"), {"login": query["creator"]}
                return self.page([i for i in github.issues if (i["state"], i["user"]) == wanted])
            case "POST", ["issues"]:
                made = body | {"number": len(github.issues), "state": "open", "user": BOT}
                github.issues.append(made)
                return self.reply(201, made)
            case "PATCH", ["issues", "N"]:
                (issue := github.issues[int(path.rpartition("/")[2])]).update(body)
                return self.reply(200, issue)
            case "GET", ["issues", "N", "comments"]:
                return self.page(github.comments)
            case "POST", ["issues", "N", "comments"]:
                made = body | {"id": len(github.comments), "user": BOT}
                github.comments.append(made)
                github.lost_answers -= 1
                return self.reply(502 if github.lost_answers >= 0 else 201, made)
            case "PATCH", ["issues", "comments", "N"]:
                (comment := github.comments[int(path.rpartition("/")[2])]).update(body)
                return self.reply(200, comment)
        return self.reply(404, {"message": "Not Found"})

    do_GET = do_POST = do_PATCH = answer
