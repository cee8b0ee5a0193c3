"""One command on a pull request, as it passes from job to job of the workflow."""

import hashlib
from pathlib import Path

from pydantic import BaseModel

from graphgate.common import files
from graphgate.preflight.runners import RunnerSpec
from graphgate.rerun.job_record import Job

_FILE = Path("bot/request.json")
DEFAULT_CPU = RunnerSpec(label="ubuntu-latest", limit_minutes=60)  # if the table has no `cpu`


class Order(BaseModel):
    number: int
    comment_id: int | None = None
    commit: str | None = None  # None if the commenter may not run tests
    base: str | None = None  # the merge base, if any job needs it
    against_base: bool = False  # each variant is compared with itself there
    line: str
    changed: list[str] = []
    jobs: list[Job] = []
    first_stage_minutes: int = DEFAULT_CPU.limit_minutes  # the limit of the job `preflight`
    refusal: str | None = None
    nothing: str | None = None  # why a sound command selected no job
    left_out: str | None = None  # names the changed files of SGLang that selected no GPU job

    def save(self) -> None:
        files.write_atomic(_FILE, self.model_dump_json())

    @classmethod
    def load(cls) -> "Order":
        return cls.model_validate_json(_FILE.read_bytes())

    @staticmethod
    def digest() -> str:
        return hashlib.sha256(_FILE.read_bytes()).hexdigest()
