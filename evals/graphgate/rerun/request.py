"""One command on a pull request, as it passes from job to job of the workflow."""

import hashlib
import json
import os
from pathlib import Path

from pydantic import BaseModel

from graphgate.common import files
from graphgate.rerun.github import Repository
from graphgate.rerun.select import Job

_FILE = Path("bot/request.json")


class Request(BaseModel):
    number: int
    comment_id: int | None = None
    commit: str | None = None  # None if the commenter may not run tests
    base: str | None = None  # the merge base, if the head is to be compared with it
    line: str
    changed: list[str] = []
    jobs: list[Job] = []
    early: list[int] = []  # the jobs that preflight runs
    refusal: str | None = None
    nothing: str | None = None  # why a sound command selected no job

    def save(self) -> None:
        files.write_atomic(_FILE, self.model_dump_json())

    @classmethod
    def load(cls) -> "Request":
        return cls.model_validate_json(_FILE.read_bytes())


def digest() -> str:
    return hashlib.sha256(_FILE.read_bytes()).hexdigest()


def repository() -> Repository:
    return Repository(
        *(os.environ[f"GITHUB_{name}"] for name in ("API_URL", "REPOSITORY", "TOKEN"))
    )


def output(**values: object) -> None:
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as file:
        for name, value in values.items():
            file.write(f"{name}={value if isinstance(value, str) else json.dumps(value)}\n")
