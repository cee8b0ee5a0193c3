"""A reference: how the baseline did on each question over several runs, and on each probe."""

import hashlib
import json
from fractions import Fraction
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from graphgate.common import diff
from graphgate.store import legacy
from graphgate.store.records import FORMAT, Asked, Baseline, EvalRecord

MAX_REPEATS = 100


class _Recorded(Asked):
    questions: dict[str, Any]

    def differences(self, record: EvalRecord) -> list[str]:
        """Why this can't stand for that eval."""
        reasons = []
        if self.protocol != record.protocol:
            reasons.append(f"the protocol was {self.protocol}, and is {record.protocol}")
        elif self.content_hash != record.content_hash or self.questions.keys() != {*record.ids}:
            counts = f"{len(self.questions)} then, {len(record.ids)} now"
            reasons.append(f"the questions differ ({counts})")
        both = map(legacy.comparable_sampling, (self.sampling, record.sampling))
        for key, (then, now) in diff.changes(*both).items():
            reasons.append(f"sampling differs: {key} was {then}, and is {now}")
        return reasons


class ReferenceLikelihoods(_Recorded):
    questions: dict[str, tuple[str, dict[str, float]]]  # by id: the right letter, and each one's


class ReferenceEval(_Recorded):
    # By question id: how many runs got it right, and each run's length in tokens.
    questions: dict[str, tuple[Annotated[int, Field(ge=0)], list[int]]]

    def columns(self, ids: list[str]) -> tuple[list[int], list[float]]:
        """Successes and mean lengths, in the order of these ids."""
        rows = [self.questions[key] for key in ids]
        return [right for right, _ in rows], [sum(lengths) / len(lengths) for _, lengths in rows]


class Reference(BaseModel):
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
        """The mean of its runs."""
        rows = self.evals[name].questions.values()
        return Fraction(sum(right for right, _ in rows), max(1, self.repeats * len(rows)))

    def misses(self, name: str, threshold: float | None) -> bool:
        """If so, being like it is no proof of health."""
        return self.score(name) < Fraction(str(threshold or 0))

    @property
    def digest(self) -> str:
        """Stored runs hold this, so a field that is new counts only when it is set."""
        text = self.model_dump_json(exclude=set() if self.likelihoods else {"likelihoods"})
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def text(self) -> str:
        """JSON with one question or probe reply on each line, so that it diffs well."""
        return _layout(self.model_dump(mode="json"), ()) + "\n"


def _layout(value: Any, keys: tuple[str, ...]) -> str:
    if not (isinstance(value, dict) and value) or keys[-2:-1] in (("questions",), ("replies",)):
        return json.dumps(value, separators=(",", ":"))
    indent = " " * len(keys)
    lines = (f"{indent} {json.dumps(k)}: {_layout(v, (*keys, k))}" for k, v in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
