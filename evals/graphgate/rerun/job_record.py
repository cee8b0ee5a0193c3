"""One job of a command, as `rerun-test --json` prints it and the workflow hands it on."""

from pydantic import BaseModel

THE_CHANGE = "the changed lines, on twins"  # stands for a file's name, in the job for the change


class Job(BaseModel):
    """One test class with its server, one file that needs none, or the twins for the change."""

    file: str
    tests: list[str]
    suite: str | None
    variant: str | None
    runner: str
    gpus: bool
    est_time: float  # seconds
    limit_minutes: int
    deadline: str
    command: list[str]
    baseline: str | None = None  # its suite's
    has_baseline: bool = False  # another job runs it, so this one need not
    why: str = ""  # it was selected
    sources: list[str] = []  # the changed files of SGLang that it is selected for
    rehearsal: list[str] = []  # the command that goes before all GPU jobs of its suite, on a CPU

    @property
    def is_early(self) -> bool:
        """Whether it runs in the first stage, as it needs no runner of its own."""
        return not (self.variant or self.gpus)

    @property
    def is_for_the_change(self) -> bool:
        return self.file == THE_CHANGE

    @property
    def class_name(self) -> str:
        return self.tests[0].partition(".")[0]

    @property
    def name(self) -> str:
        if self.variant:
            return f"{self.file}::{self.class_name}"
        return self.file
