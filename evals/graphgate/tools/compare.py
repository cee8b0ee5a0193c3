"""Compares two runs question by question. Either may be a folder of sgl-eval's."""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from graphgate.errors import InputError, Place, Problem
from graphgate.reports import wording
from graphgate.steps.evals import paired, records
from graphgate.steps.evals.records import Answer, QuestionRecord
from graphgate.steps.likelihood import change
from graphgate.store import jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.store.result import Comparison
from graphgate.store.variant_folder import VariantFolder


class _Metrics(BaseModel):
    name: str
    model: str | None = None


class _Prediction(BaseModel):
    id: str | int
    expected_answer: str
    symbolic_correct: bool
    finish_reason: str | None = None
    num_generated_tokens: int = 0


@dataclass
class _Side:
    baseline: str
    answers: dict[str, dict[str, dict[str, Answer]]]  # by eval, variant and question
    questions: dict[str, list[QuestionRecord]]


def compare_runs(first: Path, second: Path) -> dict[str, dict[str, Comparison]]:
    """By eval, then by the second run's variant.

    Variants of the same name are paired. Any other is compared with the first run's baseline.
    """
    old, new = _read(first), _read(second)
    found: dict[str, dict[str, Comparison]] = {}
    for name in (name for name in new.answers if name in old.answers):
        questions = _shared_questions(name, old.questions[name], new.questions[name])
        fallback = (
            old.baseline if old.baseline in old.answers[name] else next(iter(old.answers[name]))
        )
        for variant, answers in new.answers[name].items():
            against = variant if variant in old.answers[name] else fallback
            before = old.answers[name][against]
            by_likelihood = change.compare(against, before, answers, questions)
            if comparison := by_likelihood or paired.compare(against, before, answers, questions):
                found.setdefault(name, {})[variant] = comparison
        paired.correct_together(list(found.get(name, {}).values()))
    if not found:
        raise InputError(Problem(f"{first} and {second} have no answered question in common"))
    return found


def describe(path: Path) -> str:
    """A run's models and its build of SGLang."""
    if not (folder := RunFolder(path)).holds_a_run:
        model = _sgl_eval_run(path)[1].model or "an unnamed model"
        return f"{model}, by sgl-eval, which does not record the build"
    manifest = folder.manifest()
    models = dict.fromkeys(VariantFolder(folder, manifest, name).model for name in manifest.steps)
    version = manifest.settings.versions.get("sglang")
    for name in manifest.steps:
        version = version or VariantFolder(folder, manifest, name).state.sglang_version
    build = wording.build(manifest.engine) if manifest.engine else f"SGLang {version or 'unknown'}"
    return f"{' and '.join(models)}, on {build}"


def _shared_questions(
    name: str, old: list[QuestionRecord], new: list[QuestionRecord]
) -> list[QuestionRecord]:
    known = {question.id: question for question in old}
    for question in new:
        if (other := known.setdefault(question.id, question)).expected != question.expected:
            answers = f"{other.expected} in one run and {question.expected} in the other"
            raise InputError(
                Problem(f"{name}: not the same questions: {question.id} expects {answers}")
            )
        if question.text and not other.text:
            known[question.id] = question  # only graphgate's record has the subject and the images
    return list(known.values())


def _read(path: Path) -> _Side:
    if not (folder := RunFolder(path)).holds_a_run:
        return _read_sgl_eval(path)
    manifest = folder.manifest()
    side = _Side(manifest.settings.baseline, {}, {})
    for variant in manifest.steps:
        corner = VariantFolder(folder, manifest, variant)
        for name in records.listed(corner) + records.listed(corner, "likelihood"):
            side.answers.setdefault(name, {})[variant] = records.answers(corner, name)
            side.questions[name] = records.questions(folder, name)
    return side


def _sgl_eval_run(path: Path) -> tuple[Path, _Metrics]:
    """Its first repeat. `path` is one of its run folders, or an --out-dir that holds just one."""
    candidates = [*path.glob("output-rs0.jsonl"), *path.glob("sgl_eval_*/output-rs0.jsonl")]
    if len(candidates) != 1:
        message = (
            "holds several runs of sgl-eval" if candidates else "is no run of graphgate or sgl-eval"
        )
        raise InputError(Problem(message, Place(path), "give the folder of one run"))
    metrics = candidates[0].with_name("metrics.json")
    return candidates[0], jsonfiles.read(_Metrics, metrics, "sgl-eval's metrics")


def _read_sgl_eval(path: Path) -> _Side:
    predictions, metrics = _sgl_eval_run(path)
    name, answers, questions = metrics.name, {}, []
    for row in jsonfiles.lines(_Prediction, predictions):
        key = re.sub(r"^custom-(?=\d+$)", f"{name}-", str(row.id))  # its name for a row with no id
        failed = row.finish_reason in ("error", "abort")  # it scores these as wrong; we do not
        questions.append(QuestionRecord(id=key, text="", expected=row.expected_answer))
        answers[key] = Answer(
            id=key,
            error=row.finish_reason if failed else None,
            correct=row.symbolic_correct,
            finish_reason=row.finish_reason or "",
            completion_tokens=row.num_generated_tokens,
        )
    return _Side("sgl-eval", {name: {"sgl-eval": answers}}, {name: questions})
