"""The part of GitHub's REST API that the bot uses, on loopback, as GitHub's docs describe it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

PERMISSIONS = {"maintainer": "write", "owner": "admin", "author": "read"}


class GitHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.head = {
            "sha": "a" * 40,
            "repo": {"full_name": "fork/repo", "pushed_at": "2026-01-01T00:00:00Z"},
        }
        self.files, self.comments = [], []
        self.refusals = []  # (status, headers, message), each given once
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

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
        query = {key: int(values[0]) for key, values in parse_qs(url.query).items()}
        size, number = min(100, query.get("per_page", 30)), query.get("page", 1)
        link = f'<{self.server.url}{url.path}?per_page={size}&page={number + 1}>; rel="next"'
        more = {"Link": link} if number * size < len(items) else {}
        return self.reply(200, items[(number - 1) * size : number * size], more)

    def answer(self):
        github, path = self.server, urlsplit(self.path).path.removeprefix("/repos/org/repo")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["Authorization"] != "Bearer the-token":
            return self.reply(401, {"message": "Bad credentials"})
        if github.refusals:
            status, headers, message = github.refusals.pop(0)
            return self.reply(status, {"message": message}, headers)
        if sent and len((body := json.loads(sent))["body"]) > 65536:
            return self.reply(422, {"message": "Body is too long (maximum is 65536 characters)"})
        match self.command, re.sub(r"\d+", "N", path).split("/")[1:]:
            case "GET", ["collaborators", login, "permission"] if login in PERMISSIONS:
                return self.reply(200, {"permission": PERMISSIONS[login]})
            case "GET", ["pulls", "N"]:
                return self.reply(200, {"head": github.head, "changed_files": len(github.files)})
            case "GET", ["pulls", "N", "files"]:
                return self.page(github.files[:3000])
            case "GET", ["issues", "N", "comments"]:
                return self.page(github.comments)
            case "POST", ["issues", "N", "comments"]:
                made = body | {"id": len(github.comments), "user": {"login": "github-actions[bot]"}}
                github.comments.append(made)
                return self.reply(201, made)
            case "PATCH", ["issues", "comments", "N"]:
                (comment := github.comments[int(path.rpartition("/")[2])]).update(body)
                return self.reply(200, comment)
        return self.reply(404, {"message": "Not Found"})

    do_GET = do_POST = do_PATCH = answer
