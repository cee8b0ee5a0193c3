"""bisect.json, which `--json` prints."""

from pydantic import BaseModel, Field

from graphgate.tools.trials import Trial


class CommitTrial(Trial):
    commit: str
    variant: str
    check: str  # a stage, or the one check of it that tells the ends apart
    failed: str | None = None  # the quickest check that did
    symptom: str | None = None  # of its fail: wrong answers, or what its server crashed with
    launched: bool = False
    hunks: list[str] | None = None  # where only these of the commit's suspects were applied


class Culprit(BaseModel):
    file: str
    line: int
    text: list[str] = Field([], exclude=True)  # the hunk, as a diff


class Bisection(BaseModel):
    commit: str | None = None  # None too if it is the uncommitted edits
    subject: str | None = None
    hunks: list[Culprit] = []  # the smallest set of that commit's hunks that fails
    about_hunks: str = ""
    launches: int = 0
    conclusive: bool = False
    reason: str = ""
    suspects: list[str] = []  # the commits among which it is, oldest first
    repeat: str | None = None
    good: str
    bad: str  # with uncommitted edits, COMMIT+HASH
    settings: str  # a hash of the suite's, under which the table was made
    table: list[CommitTrial] = []
