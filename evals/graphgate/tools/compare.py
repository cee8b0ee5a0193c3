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

_SGL_EVAL = "sgl-eval"  # stands for the variant in one of its runs, which has none


class _SglEvalMetrics(BaseModel):
    """What we read of sgl-eval's metrics.json."""

    name: str  # the eval's
    model: str | None = None


class _SglEvalPrediction(BaseModel):
    """What we read of a line of sgl-eval's output-rs0.jsonl."""

    id: str | int
    expected_answer: str
    symbolic_correct: bool
    finish_reason: str | None = None
    num_generated_tokens: int = 0


@dataclass
class _AnsweredRun:
    """The questions and answers of a run, whichever tool made it."""

    baseline: str
    answers: dict[str, dict[str, Answers]]  # by eval, and then by variant
    questions: dict[str, list[QuestionRecord]]  # by eval


def compare_runs(first: Path, second: Path) -> dict[str, dict[str, Comparison]]:
    """Compare the evals that both runs have. The result is by eval, and then by variant.

    Raises InputError if they have no answered question in common.
    """
    old = _read(first)
    new = _read(second)
    by_eval = {}
    for name in new.answers:
        if name not in old.answers:
            continue
        by_variant = _compare_eval(name, old, new)
        if by_variant:
            by_eval[name] = by_variant
    if not by_eval:
        raise InputError(Problem(f"{first} and {second} have no answered question in common"))
    return by_eval


def describe(path: Path) -> str:
    """Name a run's models and its build of SGLang."""
    folder = RunFolder(path)
    if not folder.holds_a_run:
        _, metrics = _find_sgl_eval_run(path)
        model = metrics.model or "an unnamed model"
        return f"{model}, by sgl-eval, which does not record the build"
    manifest = folder.manifest()
    variants = VariantFolder.all_in(folder).values()
    models = " and ".join(dict.fromkeys(variant.model for variant in variants))
    if manifest.engine:
        return f"{models}, on {wording.build(manifest.engine)}"
    version = manifest.settings.versions.get("sglang")
    for variant in variants:
        version = version or variant.state.sglang_version
    return f"{models}, on SGLang {version or 'unknown'}"


def _compare_eval(name: str, old: _AnsweredRun, new: _AnsweredRun) -> dict[str, Comparison]:
    """Compare each variant of the new run on one eval, with p-values corrected for their number."""
    questions = _merged_questions(name, old.questions[name], new.questions[name])
    by_variant = {}
    for variant, ours in new.answers[name].items():
        against = _counterpart(variant, name, old)
        change = comparison.compare(against, old.answers[name][against], ours, questions)
        if change:
            by_variant[variant] = change
    comparison.correct_together(list(by_variant.values()))
    return by_variant


def _counterpart(variant: str, eval_name: str, old: _AnsweredRun) -> str:
    """Choose the old run's variant of the same name, or else its baseline, or else its first."""
    answered = old.answers[eval_name]
    if variant in answered:
        return variant
    if old.baseline in answered:
        return old.baseline
    return next(iter(answered))


def _merged_questions(
    name: str, old: list[QuestionRecord], new: list[QuestionRecord]
) -> list[QuestionRecord]:
    """Return the questions of both runs. Raises InputError if one id means two questions."""
    by_id = {question.id: question for question in old}
    for question in new:
        known = by_id.setdefault(question.id, question)
        if known.expected != question.expected:
            both = f"{known.expected} in one run and {question.expected} in the other"
            message = f"{name}: not the same questions: {question.id} expects {both}"
            raise InputError(Problem(message))
        if question.text and not known.text:
            by_id[question.id] = question  # only graphgate's record has the subject and the images
    return list(by_id.values())


def _read(path: Path) -> _AnsweredRun:
    folder = RunFolder(path)
    if not folder.holds_a_run:
        return _read_sgl_eval(path)
    run = _AnsweredRun(folder.manifest().settings.baseline, {}, {})
    for variant in VariantFolder.all_in(folder).values():
        for name in variant.evals:
            given = Answers.of_variant(variant, name)
            if given:
                run.answers.setdefault(name, {})[variant.name] = given
                run.questions[name] = answers.questions(folder, name)
    return run


def _find_sgl_eval_run(path: Path) -> tuple[Path, _SglEvalMetrics]:
    """Return the file of predictions of sgl-eval's first repeat, and the run's metrics.

    `path` is one of its run folders, or an --out-dir that holds just one.
    """
    candidates = [*path.glob("output-rs0.jsonl"), *path.glob("sgl_eval_*/output-rs0.jsonl")]
    if len(candidates) != 1:
        message = "holds several runs" if candidates else "is no run of graphgate or sgl-eval"
        raise InputError(Problem(message, Place(path), "give the folder of one run"))
    metrics = candidates[0].with_name("metrics.json")
    return candidates[0], jsonfiles.read(_SglEvalMetrics, metrics, "sgl-eval's metrics")


def _read_sgl_eval(path: Path) -> _AnsweredRun:
    predictions, metrics = _find_sgl_eval_run(path)
    name = metrics.name
    questions = []
    given = {}
    for row in jsonfiles.lines(_SglEvalPrediction, predictions):
        # sgl-eval calls a row that has no id `custom-7`, where we call it `gsm8k-7`.
        key = re.sub(r"^custom-(?=\d+$)", f"{name}-", str(row.id))
        has_failed = row.finish_reason in ("error", "abort")  # it scores these as wrong; we do not
        questions.append(QuestionRecord(id=key, text="", expected=row.expected_answer))
        given[key] = Answer(
            id=key,
            error=row.finish_reason if has_failed else None,
            correct=row.symbolic_correct,
            finish_reason=row.finish_reason or "",
            completion_tokens=row.num_generated_tokens,
        )
    by_variant = {_SGL_EVAL: Answers.of(given.values())}
    return _AnsweredRun(_SGL_EVAL, {name: by_variant}, {name: questions})
