"""Compares two runs question by question. Either may be a folder of sgl-eval's."""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from graphgate.errors import InputError, Place, Problem
from graphgate.reports import wording
from graphgate.stats import comparison
from graphgate.store import answers, jsonfiles
from graphgate.store.answers import Answer, Answers, QuestionRecord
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
class _Run:
    baseline: str
    answers: dict[str, dict[str, Answers]]  # by eval and variant
    questions: dict[str, list[QuestionRecord]]


def compare_runs(first: Path, second: Path) -> dict[str, dict[str, Comparison]]:
    """By eval, then by the second run's variant.

    Variants of the same name are paired. Any other is compared with the first run's baseline.
    """
    old, new = _read(first), _read(second)
    compared: dict[str, dict[str, Comparison]] = {}
    for name in filter(old.answers.__contains__, new.answers):
        questions = _shared_questions(name, old.questions[name], new.questions[name])
        theirs = old.answers[name]
        for variant, ours in new.answers[name].items():
            against = next(key for key in (variant, old.baseline, *theirs) if key in theirs)
            if change := comparison.compare(against, theirs[against], ours, questions):
                compared.setdefault(name, {})[variant] = change
        comparison.correct_together(list(compared.get(name, {}).values()))
    if not compared:
        raise InputError(Problem(f"{first} and {second} have no answered question in common"))
    return compared


def describe(path: Path) -> str:
    """A run's models and its build of SGLang."""
    if not (folder := RunFolder(path)).holds_a_run:
        model = _sgl_eval_run(path)[1].model or "an unnamed model"
        return f"{model}, by sgl-eval, which does not record the build"
    manifest, variants = folder.manifest(), VariantFolder.all_in(folder).values()
    models = dict.fromkeys(variant.model for variant in variants)
    live = (variant.state.sglang_version for variant in variants)
    version = manifest.settings.versions.get("sglang") or next(filter(None, live), "unknown")
    build = wording.build(manifest.engine) if manifest.engine else f"SGLang {version}"
    return f"{' and '.join(models)}, on {build}"


def _shared_questions(
    name: str, old: list[QuestionRecord], new: list[QuestionRecord]
) -> list[QuestionRecord]:
    known = {question.id: question for question in old}
    for question in new:
        if (other := known.setdefault(question.id, question)).expected != question.expected:
            both = f"{other.expected} in one run and {question.expected} in the other"
            message = f"{name}: not the same questions: {question.id} expects {both}"
            raise InputError(Problem(message))
        if question.text and not other.text:
            known[question.id] = question  # only graphgate's record has the subject and the images
    return list(known.values())


def _read(path: Path) -> _Run:
    if not (folder := RunFolder(path)).holds_a_run:
        return _read_sgl_eval(path)
    run = _Run(folder.manifest().settings.baseline, {}, {})
    for key, variant in VariantFolder.all_in(folder).items():
        for name in variant.evals:
            if given := Answers.of_variant(variant, name):
                run.answers.setdefault(name, {})[key] = given
                run.questions[name] = answers.questions(folder, name)
    return run


def _sgl_eval_run(path: Path) -> tuple[Path, _Metrics]:
    """Its first repeat. `path` is one of its run folders, or an --out-dir that holds just one."""
    candidates = [*path.glob("output-rs0.jsonl"), *path.glob("sgl_eval_*/output-rs0.jsonl")]
    if len(candidates) != 1:
        message = "holds several runs" if candidates else "is no run of graphgate or sgl-eval"
        raise InputError(Problem(message, Place(path), "give the folder of one run"))
    metrics = candidates[0].with_name("metrics.json")
    return candidates[0], jsonfiles.read(_Metrics, metrics, "sgl-eval's metrics")


def _read_sgl_eval(path: Path) -> _Run:
    predictions, metrics = _sgl_eval_run(path)
    name, given, questions = metrics.name, {}, []
    for row in jsonfiles.lines(_Prediction, predictions):
        key = re.sub(r"^custom-(?=\d+$)", f"{name}-", str(row.id))  # its name for a row with no id
        failed = row.finish_reason in ("error", "abort")  # it scores these as wrong; we do not
        questions.append(QuestionRecord(id=key, text="", expected=row.expected_answer))
        given[key] = Answer(
            id=key,
            error=row.finish_reason if failed else None,
            correct=row.symbolic_correct,
            finish_reason=row.finish_reason or "",
            completion_tokens=row.num_generated_tokens,
        )
    return _Run("sgl-eval", {name: {"sgl-eval": Answers.of(given.values())}}, {name: questions})
