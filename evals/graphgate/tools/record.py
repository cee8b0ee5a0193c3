"""Makes a reference from several runs of the baseline."""

import dataclasses
import datetime
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from graphgate import verdict
from graphgate.common import files
from graphgate.errors import GraphgateError, InputError, Place, Problem
from graphgate.plan import Plan
from graphgate.preflight import preflight, risk
from graphgate.runner.run import Run
from graphgate.stats import counts, loss
from graphgate.stats.loss import Floats
from graphgate.steps.evals import records
from graphgate.steps.features import Features
from graphgate.steps.likelihood import reading
from graphgate.steps.probes import Probes, probe_replies
from graphgate.steps.probes.judge import all_probes
from graphgate.steps.probes.records import ProbeState
from graphgate.store import jsonfiles
from graphgate.store.reference import Reference, ReferenceEval, ReferenceLikelihoods
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import read_suite

_TO_REPLACE = "to replace it all the same, delete it first"
_ASKED_HOW = {"content_hash", "protocol", "sampling"}
_UNGATED = {"threshold": 0, "max_truncated": None, "max_empty": None, "max_unparsed": None}


def record(
    suite: str, repeats: int, to: Path, out: Path, base_url: str | None, resume: bool
) -> list[str]:
    """One launch asks every eval `repeats` times. Returns what the thresholds do on it."""
    baseline = read_suite(suite)[0].baseline
    plan = preflight(suite, variants=[baseline], base_url=base_url, use_reference=False).of(
        baseline
    )
    earlier = _earlier_reference(to)
    run = Run(_repeated(plan, repeats), out, for_comparison=True)
    run.manifest.fast = False
    wanted = (Features.name, Probes.name, *run.plan.evals)
    names = [name for name in run.planned()[baseline] if name in wanted]
    result = run.execute({baseline: names}, resume=resume)
    if result.verdict != "pass":
        again = f"`--resume --out {out}` goes on from here"
        raise GraphgateError(f"no reference was written: {result.reason} {again}")
    corner, sampled = run.corner(baseline), _sampled(plan)
    reference = Reference(
        model=run.manifest.settings.model,
        repeats=repeats,
        provenance=_provenance(run, result),
        evals={name: _recorded(plan, corner, name, repeats) for name in sampled},
        likelihoods={n: _likelihoods(plan, corner, n) for n in plan.evals if n not in sampled},
        probes=probe_replies.summary(corner) if plan.probes else None,
    )
    doubts = list(_doubts(plan, reference, earlier, result))
    if earlier and earlier.model == reference.model and earlier.probes:
        checks = all_probes(corner, earlier.probes, verdict.unfinished(corner)).checks
        if failed := [name for name, check in checks.items() if check.verdict == "fail"]:
            doubts.append(f"the probe {failed[0]} fails against the file ({_TO_REPLACE})")
    if doubts:
        raise GraphgateError(f"no reference was written: {'; '.join(doubts)}. The run is in {out}")
    lines = risk.describe(plan.suite, reference)
    if earlier and not (kept := out / "replaced-reference.json").exists():
        files.write_atomic(kept, to.read_bytes())
        lines.append(f"the reference that this replaces is kept as {kept}")
    files.write_atomic(to, reference.text())
    return lines


def _sampled(plan: Plan) -> list[str]:
    return [name for name, planned in plan.evals.items() if planned.spec.scoring == "answer"]


def _repeated(plan: Plan, repeats: int) -> Plan:
    """With each sampled eval as NAME.1, NAME.2 and so on, none of them gated."""
    evals = {name: own for name, own in plan.evals.items() if name not in _sampled(plan)}
    questions = {name: plan.questions[name] for name in evals}
    for number in range(1, repeats + 1):
        for name in _sampled(plan):
            spec = plan.evals[name].spec.model_copy(update=_UNGATED)
            evals[f"{name}.{number}"] = dataclasses.replace(plan.evals[name], spec=spec)
            questions[f"{name}.{number}"] = plan.questions[name]
    return dataclasses.replace(plan, evals=evals, questions=questions)


def _likelihoods(plan: Plan, corner: VariantFolder, name: str) -> ReferenceLikelihoods:
    answers, questions = records.answers(corner, name), {}
    for question in plan.questions[name].questions:
        questions[question.id] = question.expected, answers[question.id].options or {}
    asked_how = plan.eval_record(name).model_dump(include=_ASKED_HOW)
    return ReferenceLikelihoods(**asked_how, questions=questions)


def _recorded(plan: Plan, corner: VariantFolder, name: str, repeats: int) -> ReferenceEval:
    about, questions = plan.eval_record(name), {}
    runs = [records.answers(corner, f"{name}.{number}") for number in range(1, repeats + 1)]
    for key in about.ids:
        right = sum(answers[key].correct for answers in runs)
        questions[key] = right, [answers[key].completion_tokens for answers in runs]
    asked_how = about.model_dump(include=_ASKED_HOW)
    return ReferenceEval(**asked_how, questions=questions)


def _doubts(
    plan: Plan, reference: Reference, earlier: Reference | None, result: Result
) -> Iterator[str]:
    """Why these runs can't stand for a healthy server."""
    for name, recorded in reference.likelihoods.items():
        on_file = earlier.likelihoods.get(name) if earlier else None
        if on_file and not on_file.differences(about := plan.eval_record(name)):
            losses = _credits(on_file, about.ids) - _credits(recorded, about.ids)
            if loss.p_value(losses, about.margin or 0) <= plan.suite.spec.false_alarm_budget:
                yield f"{name} is {100 * losses.mean():.1f} points under the file ({_TO_REPLACE})"
    for name in _sampled(plan):
        about, score = plan.eval_record(name), float(reference.score(name))
        if reference.misses(name, about.threshold):
            yield f"{name} scores {score:.1%}, under its threshold of {about.threshold:g}"
        runs = result.variants[result.baseline].evals
        total = len(about.ids) * reference.repeats
        for kind, limit in about.limits.items():
            count = sum(getattr(runs[f"{name}.{n + 1}"], kind) for n in range(reference.repeats))
            if count > counts.allowed(limit, total):
                yield f"{count} of {name}'s {total} replies are {kind}, over its limit"
        if earlier and name in earlier.evals and not earlier.evals[name].differences(about):
            before, size = float(earlier.score(name)), len(about.ids)
            if score < counts.wilson(round(before * size), size)[0]:
                yield f"{name} scores {score:.1%}, and the file has {before:.1%} ({_TO_REPLACE})"


def _credits(recorded: ReferenceLikelihoods, ids: list[str]) -> Floats:
    rows = (recorded.questions[key] for key in ids)
    return np.array([reading.likelihood(chances, right) for right, chances in rows])


def _earlier_reference(to: Path) -> Reference | None:
    """Raises InputError for a place that won't do: before the GPU time is spent, not after."""
    earlier = None
    if to.exists():
        earlier = jsonfiles.read(Reference, to, "a reference, so it will not be replaced")
    try:
        files.write_atomic(trial := to.with_name(f"{to.name}.trial"), "")
        trial.unlink()
    except OSError as error:
        raise InputError(Problem(f"can't be written: {error.strerror}", Place(to))) from error
    return earlier


def _provenance(run: Run, result: Result) -> dict[str, object]:
    baseline = run.manifest.settings.variants[result.baseline]
    return {
        "recorded": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "suite": Path(result.suite).name,
        "variant": result.baseline,
        "args": baseline.args,
        "commit": result.commit,
        "tokenizer": run.corner(result.baseline).read(ProbeState).tokenizer,
        "versions": result.versions | {"graphgate": run.manifest.graphgate},
    }
