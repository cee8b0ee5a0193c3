"""The records of bisect.json, which `--json` prints too."""

from pydantic import BaseModel, Field

from graphgate.tools.trials import Trial


class CommitTrial(Trial):
    """One build, asked one check and compared with the good end."""

    commit: str
    variant: str
    check: str  # a stage, or the one check of it that tells the ends apart
    failed: str | None = None  # the quickest check that failed
    symptom: str | None = None  # of its fail: wrong answers, or what its server crashed with
    launched: bool = False
    hunks: list[str] | None = None  # those that were applied, if not all of the commit's were


class Culprit(BaseModel):
    """A hunk that is to blame."""

    file: str
    line: int
    text: list[str] = Field([], exclude=True)  # the hunk, as a diff


class Bisection(BaseModel):
    """What a bisection has found so far, and every trial that it has made."""

    commit: str | None = None  # the first to fail. None too if the uncommitted edits are
    subject: str | None = None
    hunks: list[Culprit] = []  # the smallest set of that commit's hunks that fails
    about_hunks: str = ""
    launches: int = 0
    conclusive: bool = False
    reason: str = ""
    suspects: list[str] = []  # the commits among which the first to fail is, oldest first
    repeat: str | None = None  # a command that shows the fail
    good: str
    bad: str  # with uncommitted edits, COMMIT+HASH
    settings: str  # a hash of the suite's, under which the table was made
    table: list[CommitTrial] = []
