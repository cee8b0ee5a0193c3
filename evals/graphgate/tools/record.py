"""Makes a reference from several runs of the baseline."""

import datetime
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphgate.common import files
from graphgate.errors import GraphgateError, InputError, Place, Problem
from graphgate.plan import Plan
from graphgate.plan.request import Request
from graphgate.preflight import preflight, risk
from graphgate.questions.load import QuestionSet
from graphgate.runner.run import Run
from graphgate.stats import counts, loss
from graphgate.steps import all_steps, planned
from graphgate.store import answers, jsonfiles
from graphgate.store.answers import Answer, Answers
from graphgate.store.records import Asked
from graphgate.store.reference import Reference
from graphgate.store.result import Result
from graphgate.store.sides import ReferenceSide, Sides
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import read_suite
from graphgate.verdict.variants import judge_variant


def record(request: Request, repeats: int, to: Path) -> list[str]:
    """Ask every eval `repeats` times in one launch, and write the reference.

    Returns lines for the user, on what the suite's thresholds would do to such a server.
    """
    suite, _ = read_suite(request.suite)
    name = suite.baseline
    plan = preflight(replace(request, variants=[name]), with_gates=False).of(name)
    earlier = _earlier_reference(to)
    _check_writable(to)

    steps = planned(plan, lambda step: step.supporting or step.is_quick)[name]
    steps += [key for key in plan.evals if key not in steps]
    questions = {key: _repeated(once, repeats) for key, once in plan.questions.items()}
    run = Run(plan.derive(questions=questions), {name: steps}, for_comparison=True)
    result = run.execute()
    if result.verdict != "pass":
        message = f"no reference was written: {result.reason}"
        if result.verdict == "error":
            message += f" `--resume --out {run.folder.path}` goes on from here"
        raise GraphgateError(message)

    baseline = run.variant_folder(name)
    reference = _reference(plan, baseline, result, repeats)
    lines = risk.describe(plan.suite, reference)
    if earlier:
        doubt = _why_worse(reference, earlier, plan, baseline)
        if doubt:
            fix = f"To replace it all the same, delete it first. The run is in {run.folder.path}"
            raise GraphgateError(f"no reference was written: {doubt}. {fix}")
        kept = run.folder.path / "replaced-reference.json"
        if not kept.exists():
            files.write_atomic(kept, to.read_bytes())
            lines.append(f"the reference that this replaces is kept as {kept}")
    files.write_atomic(to, reference.text())
    return lines


def _earlier_reference(to: Path) -> Reference | None:
    """Read the reference that would be replaced. Raises InputError for any other file."""
    if not to.exists():
        return None
    return jsonfiles.read(Reference, to, "a reference, so it will not be replaced")


def _check_writable(to: Path) -> None:
    """Raise InputError now if the file can't be written, and not after the GPU time is spent."""
    trial = to.with_name(f"{to.name}.trial")
    try:
        files.write_atomic(trial, "")
        trial.unlink()
    except OSError as error:
        raise InputError(Problem(f"can't be written: {error.strerror}", Place(to))) from error


def _repeated(once: QuestionSet, repeats: int) -> QuestionSet:
    """Repeat each question under new ids, so that all repeats are judged as one eval."""
    if once.at_once:  # likelihoods do not vary
        return once
    questions = []
    for repeat in range(repeats):
        for question in once.questions:
            questions.append(replace(question, id=_repeat_id(question.id, repeat)))
    return replace(once, questions=questions)


def _repeat_id(question_id: str, repeat: int) -> str:
    return f"{question_id}.{repeat}"


def _reference(plan: Plan, baseline: VariantFolder, result: Result, repeats: int) -> Reference:
    """Make the reference from what the baseline answered."""
    fields: dict[str, Any] = {"evals": {}, "likelihoods": {}, "provenance": {}}
    for step in all_steps():
        if step.listed(baseline):
            fields |= step.for_reference(baseline)
    for name in plan.evals:
        once = plan.questions[name]
        given = answers.read(answers.file(baseline, name))
        how_asked = plan.eval_record(name).model_dump(include=set(Asked.model_fields))
        if once.at_once:
            fields["likelihoods"][name] = how_asked | {"questions": _likelihoods(once, given)}
        else:
            fields["evals"][name] = how_asked | {"questions": _tallies(once, given, repeats)}
    fields["provenance"] |= {
        "recorded": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "suite": Path(result.suite).name,
        "variant": baseline.name,
        "args": baseline.variant.args,
        "commit": result.commit,
        "versions": result.versions | {"graphgate": baseline.manifest.graphgate},
    }
    return Reference(model=result.model, repeats=repeats, **fields)


def _likelihoods(once: QuestionSet, given: dict[str, Answer]) -> dict[str, object]:
    """Give each question's right option, and how likely the model found each option."""
    return {each.id: (each.expected, given[each.id].options) for each in once.questions}


def _tallies(once: QuestionSet, given: dict[str, Answer], repeats: int) -> dict[str, object]:
    """Give for each question how many of its repeats were right, and their lengths."""
    tallies: dict[str, object] = {}
    for question in once.questions:
        right = 0
        lengths = []
        for repeat in range(repeats):
            answer = given[_repeat_id(question.id, repeat)]
            right += answer.correct
            lengths.append(answer.completion_tokens)
        tallies[question.id] = (right, lengths)
    return tallies


def _why_worse(
    new: Reference, earlier: Reference, plan: Plan, baseline: VariantFolder
) -> str | None:
    """Say how the new reference is worse, so that a broken build does not replace a good one."""
    for name in earlier.evals | earlier.likelihoods:
        drop = _drop_in(name, new, earlier, plan)
        if drop:
            return drop
    if earlier.model == new.model and earlier.probes:
        result = judge_variant(baseline, Sides([ReferenceSide(earlier)]))
        for name, probe in result.probes.items():
            if probe.verdict == "fail":
                return f"the probe {name} fails against the file"
    return None


def _drop_in(name: str, new: Reference, earlier: Reference, plan: Plan) -> str | None:
    """Describe an eval's drop from the earlier reference, if it is more than chance."""
    ours = Answers.of_reference(new, name)
    theirs = Answers.of_reference(earlier, name)
    if not (ours and theirs):
        return None
    asked = plan.eval_record(name)
    if (earlier.evals | earlier.likelihoods)[name].differences(asked):
        return None  # it was asked in another way, so the two say nothing about each other
    before = theirs.means("credit", asked.ids)
    now = ours.means("credit", asked.ids)
    lowest_by_chance, _ = counts.wilson(round(before.sum()), len(before))
    p_value = loss.p_value(before - now, asked.margin or 0)
    if now.mean() < lowest_by_chance or p_value <= plan.suite.spec.false_alarm_budget:
        scores = f"it scores {now.mean():.1%}, and the file has {before.mean():.1%}"
        return f"{name} is {100 * (before - now).mean():.1f} points under the file: {scores}"
    return None
