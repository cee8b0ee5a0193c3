"""What the evals store."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from graphgate.common import secrets
from graphgate.store import jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.values import Name


class QuestionRecord(BaseModel):
    id: str
    text: str
    expected: str
    subject: str | None = None
    images: list[Name] = []  # digests; thumbnails are in images/


class Answer(BaseModel):
    """One reply and its grade, or one request that failed."""

    model_config = ConfigDict(extra="forbid")  # a damaged key must not read as a default

    id: str
    error: str | None = None  # if set, this is no answer, and the fields below mean nothing
    unscored: Literal["thinking", "no_logprobs"] | None = None  # the cause of such an error
    text: str = ""
    reasoning: str | None = None
    extracted: str | None = None  # the final answer, as the grader read it
    correct: bool = False
    options: dict[str, float] | None = None  # under `scoring: likelihood`: their probabilities
    likelihood: float | None = None  # and that of the right one, as it is scored
    finish_reason: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    accept_length: float | None = None  # tokens for each verify pass, under speculation
    retries: int = 0
    started: float = 0  # Unix time
    seconds: float = 0

    @property
    def credit(self) -> float:
        return float(self.correct) if self.likelihood is None else self.likelihood

    @property
    def truncated(self) -> bool:
        return self.finish_reason == "length"

    @property
    def empty(self) -> bool:
        return not self.text.strip()

    @property
    def unparsed(self) -> bool:
        """It ended by itself and said something, but no final answer could be read."""
        return self.extracted is None and not (self.truncated or self.empty)


class EvalState(BaseModel):
    accept_lengths: dict[str, float] = {}  # the server's own figure, as each eval ended


def listed(corner: VariantFolder, scoring: str = "answer") -> list[str]:
    evals = corner.evals
    return [name for name in corner.listed if name in evals and evals[name].scoring == scoring]


def questions(folder: RunFolder, name: str) -> list[QuestionRecord]:
    return list(jsonfiles.lines(QuestionRecord, folder.questions(name)))


def answers_file(corner: VariantFolder, name: str) -> Path:
    return corner.path / f"answers-{name}.jsonl"


def ungraded_file(corner: VariantFolder, name: str) -> Path:
    """Each reply goes here as it lands, as one grade can keep hundreds waiting."""
    return corner.path / f"answers-{name}.ungraded"


def answers(corner: VariantFolder, name: str) -> dict[str, Answer]:
    return read(answers_file(corner, name))


def read(path: Path) -> dict[str, Answer]:
    """By question id. An answer takes the place of an earlier failure, never of an answer."""
    found: dict[str, Answer] = {}
    for answer in jsonfiles.lines(Answer, path):
        if answer.id not in found or found[answer.id].error:
            found[answer.id] = answer
    return found


def append(path: Path, answer: Answer) -> None:
    hidden = secrets.hide_in(answer.model_dump(include={"text", "reasoning", "extracted"}))
    jsonfiles.append(path, answer.model_copy(update=hidden))
