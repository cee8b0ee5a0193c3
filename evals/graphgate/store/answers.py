"""An eval's questions and answers, as a run folder and a reference hold them."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from graphgate.common import secrets
from graphgate.store import jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.store.reference import Reference
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.values import Name

# A reply with less than this on all the options together gave no answer, and its share of the
# right one counts for that much less.
_ANSWERED = 0.1


class QuestionRecord(BaseModel):
    """One question, as far as the reports show it."""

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
    unscored: Literal["thinking", "no_logprobs", "grader"] | None = None  # such an error's cause
    refused_with: int | None = None  # its HTTP status, if asking again would not help
    text: str = ""
    reasoning: str | None = None
    extracted: str | None = None  # the final answer, as the grader read it
    correct: bool = False
    options: dict[str, float] | None = None  # under `scoring: likelihood`: their probabilities
    expected: str | None = None  # and the right one
    likelihood: float | None = None  # and its share of them all
    finish_reason: str = ""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    accept_length: float | None = None  # tokens for each verify pass, under speculation
    retries: int = 0
    started: float = 0  # Unix time
    seconds: float = 0

    def with_options(self, chances: dict[str, float], right: str) -> Self:
        """Return it scored by likelihood, from each option's probability and the right option."""
        total = sum(chances.values())
        choice = None
        if total >= _ANSWERED:
            choice = max(chances, key=lambda option: chances[option])
        likelihood = min(1, chances.get(right, 0) / max(total, _ANSWERED))
        scores = {"options": chances, "expected": right, "likelihood": likelihood}
        return self.model_copy(update=scores | {"extracted": choice, "correct": choice == right})

    @property
    def credit(self) -> float:
        """Its score, from 0 to 1."""
        if self.likelihood is None:
            return float(self.correct)
        return self.likelihood

    @property
    def mass(self) -> float:
        """The probability of all its options together."""
        return sum((self.options or {}).values())

    @property
    def truncated(self) -> bool:
        return self.finish_reason == "length"

    @property
    def empty(self) -> bool:
        return not self.text.strip()

    @property
    def unparsed(self) -> bool:
        """Whether it ended by itself and said something, but no final answer could be read."""
        return self.extracted is None and not (self.truncated or self.empty)


@dataclass(frozen=True)
class Answers:
    """A side's answers to one eval, without failed requests."""

    by_id: dict[str, list[Answer]]  # a reference has several answers to each question

    @classmethod
    def of(cls, answers: Iterable[Answer]) -> Self:
        """Collect one run's answers, one to each question."""
        by_id = {}
        for answer in answers:
            if not answer.error:
                by_id[answer.id] = [answer]
        return cls(by_id)

    @classmethod
    def of_variant(cls, variant: VariantFolder, name: str) -> Self | None:
        """Read a variant's answers to an eval. None if it was not to be asked that."""
        if name not in variant.listed:
            return None
        return cls.of(read(file(variant, name)).values())

    @classmethod
    def of_reference(cls, reference: Reference, name: str) -> Self | None:
        """Rebuild a reference's answers to an eval from its counts. None if it lacks that eval."""
        if name in reference.likelihoods:
            rows = reference.likelihoods[name].questions.items()
            return cls.of(Answer(id=key).with_options(odds, right) for key, (right, odds) in rows)
        if name not in reference.evals:
            return None
        cap = reference.evals[name].sampling.get("max_tokens", math.inf)
        answers = cls({})
        for key, (right, lengths) in reference.evals[name].questions.items():
            for number, length in enumerate(lengths):
                answer = Answer(id=key, correct=number < right, completion_tokens=length)
                answer.finish_reason = "length" if length >= cap else "stop"
                answers.by_id.setdefault(key, []).append(answer)
        return answers

    def means(self, field: str, ids: Sequence[str]) -> NDArray[np.float64]:
        """Return the mean of a field of Answer for each of these questions, or NaN for none."""
        values = np.full(len(ids), np.nan)
        for index, key in enumerate(ids):
            if key in self.by_id:
                answers = self.by_id[key]
                values[index] = statistics.fmean(getattr(answer, field) for answer in answers)
        return values


def questions(folder: RunFolder, name: str) -> list[QuestionRecord]:
    """Read an eval's questions."""
    return list(jsonfiles.lines(QuestionRecord, folder.questions(name)))


def file(variant: VariantFolder, name: str) -> Path:
    """Return the path of a variant's answers to an eval."""
    return variant.path / f"answers-{name}.jsonl"


def read(path: Path) -> dict[str, Answer]:
    """Read answers by question id. One replaces an earlier failure, but never an earlier answer."""
    answers: dict[str, Answer] = {}
    for answer in jsonfiles.lines(Answer, path):
        if answer.id not in answers or answers[answer.id].error:
            answers[answer.id] = answer
    return answers


def append(path: Path, answer: Answer) -> None:
    """Store an answer, without any secret that the server repeated."""
    hidden = secrets.hide_in(answer.model_dump(include={"text", "reasoning", "extracted"}))
    jsonfiles.append(path, answer.model_copy(update=hidden))
