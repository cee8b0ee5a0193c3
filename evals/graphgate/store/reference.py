"""A reference: how the baseline did on each question over several runs, and on each probe."""

import json
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from graphgate.common import diff, files
from graphgate.store.records import FORMAT, Asked, Baseline, EvalRecord

MAX_REPEATS = 100
_ONE_ENTRY_A_LINE = ("questions", "replies")


class _RecordedEval(Asked):
    """How an eval was asked when it was recorded, and what each question got."""

    # Other spellings of its sampling, for which it can stand too.
    also_fits: list[dict[str, Any]] = Field([])
    questions: dict[str, Any]

    def differences(self, record: EvalRecord) -> list[str]:
        """Return the reasons why this can't stand for that eval. There are none if it can."""
        reasons = []
        if self.protocol != record.protocol:
            reasons.append(f"the protocol was {self.protocol}, and is {record.protocol}")
        elif self.content_hash != record.content_hash or set(self.questions) != set(record.ids):
            counts = f"{len(self.questions)} then, {len(record.ids)} now"
            reasons.append(f"the questions differ ({counts})")
        if record.sampling not in self.also_fits:
            for key, (then, now) in diff.changes(self.sampling, record.sampling).items():
                reasons.append(f"sampling differs: {key} was {then}, and is {now}")
        return reasons


class ReferenceLikelihoods(_RecordedEval):
    """An eval that is scored by likelihood. It is asked once, as likelihoods do not vary."""

    # By question id: the right letter, and each letter's probability.
    questions: dict[str, tuple[str, dict[str, float]]]


class ReferenceEval(_RecordedEval):
    """An eval that is scored by its answers, over all of the reference's runs."""

    # By question id: how many runs got it right, and each run's length in tokens.
    questions: dict[str, tuple[Annotated[int, Field(ge=0)], list[int]]]

    def columns(self, ids: list[str]) -> tuple[list[int], list[float]]:
        """Return these questions' numbers of right answers, and their mean lengths."""
        successes = []
        mean_lengths = []
        for question_id in ids:
            right, lengths = self.questions[question_id]
            successes.append(right)
            mean_lengths.append(sum(lengths) / len(lengths))
        return successes, mean_lengths


class Reference(BaseModel):
    """The file that `graphgate record` writes. An oracle's replies are stored in this form too."""

    format: int = FORMAT
    model: str
    repeats: Annotated[int, Field(ge=2, le=MAX_REPEATS)]
    provenance: dict[str, Any]
    evals: dict[str, ReferenceEval]
    probes: Baseline | None = None
    likelihoods: dict[str, ReferenceLikelihoods] = {}

    @model_validator(mode="after")
    def _counts_agree(self) -> "Reference":
        for name, recorded in self.evals.items():
            for key, (right, lengths) in recorded.questions.items():
                if right > self.repeats or len(lengths) != self.repeats:
                    raise ValueError(f"{name}'s question {key} does not fit {self.repeats} repeats")
        return self

    def score(self, name: str) -> Fraction:
        """Return an eval's mean score over the runs."""
        rows = self.evals[name].questions.values()
        return Fraction(sum(right for right, _ in rows), max(1, self.repeats * len(rows)))

    def misses(self, name: str, threshold: float | None) -> bool:
        """Say whether it scores under a threshold. If so, being like it is no proof of health."""
        return self.score(name) < Fraction(str(threshold or 0))

    @property
    def digest(self) -> str:
        """The hash by which a run knows its reference. A new field changes it only where set."""
        return files.digest_of(self.model_dump(mode="json", exclude_defaults=True))

    def text(self) -> str:
        """Return it as JSON with one question or probe reply a line, so that it diffs well."""
        content = {"format": self.format} | self.model_dump(mode="json", exclude_defaults=True)
        return _layout(content, ()) + "\n"


def _layout(value: Any, keys: tuple[str, ...]) -> str:
    """Render the value that lies under these keys, as indented JSON."""
    is_entry = len(keys) >= 2 and keys[-2] in _ONE_ENTRY_A_LINE
    if is_entry or not isinstance(value, dict) or not value:
        return json.dumps(value, separators=(",", ":"))
    indent = " " * len(keys)
    lines = []
    for key, inner in value.items():
        lines.append(f"{indent} {json.dumps(key)}: {_layout(inner, (*keys, key))}")
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
