"""Makes a reference from several runs of the baseline."""

import datetime
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphgate.common import files
from graphgate.errors import GraphgateError, InputError, Place, Problem
from graphgate.plan import Plan
from graphgate.plan.request import Request
from graphgate.preflight import preflight, risk
from graphgate.runner.run import Run
from graphgate.stats import counts, loss
from graphgate.steps import all_steps, planned
from graphgate.store import jsonfiles
from graphgate.store.answers import Answers
from graphgate.store.records import Asked
from graphgate.store.reference import Reference
from graphgate.store.result import Result
from graphgate.store.sides import ReferenceSide, Sides
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import read_suite
from graphgate.verdict.variants import judge_variant

_TO_REPLACE = "to replace it all the same, delete it first"
_UNGATED = {"threshold": 0, "max_truncated": None, "max_empty": None, "max_unparsed": None}


def record(request: Request, repeats: int, to: Path) -> list[str]:
    """One launch asks every eval `repeats` times. Returns what the thresholds do on it."""
    baseline = read_suite(request.suite)[0].baseline
    plan = preflight(replace(request, variants=[baseline]), with_gates=False).of(baseline)
    earlier, repeated = _earlier_reference(to), _repeated(plan, repeats)
    names = planned(repeated, lambda step: step.supporting or step.is_quick)
    names[baseline] += [name for name in repeated.evals if name not in names[baseline]]
    run = Run(repeated, names, for_comparison=True)
    result, own = run.execute(), run.variant_folder(baseline)
    if result.verdict != "pass":
        again = f"`--resume --out {own.run.path}` goes on from here"
        raise GraphgateError(f"no reference was written: {result.reason} {again}")
    reference = _reference(plan, own, result, repeats)
    doubts = list(_misses(plan, reference, result))
    doubts += _worse_than(earlier, plan, reference, own) if earlier else []
    if doubts:
        where = f"The run is in {own.run.path}"
        raise GraphgateError(f"no reference was written: {'; '.join(doubts)}. {where}")
    lines, kept = risk.describe(plan.suite, reference), own.run.path / "replaced-reference.json"
    if earlier and not kept.exists():
        files.write_atomic(kept, to.read_bytes())
        lines.append(f"the reference that this replaces is kept as {kept}")
    files.write_atomic(to, reference.text())
    return lines


def _repeats_of(plan: Plan, name: str, repeats: int) -> list[str]:
    """A sampled eval is asked as NAME.1, NAME.2 and so on. Likelihoods do not vary."""
    if plan.evals[name].spec.scoring != "answer":
        return [name]
    return [f"{name}.{number + 1}" for number in range(repeats)]


def _repeated(plan: Plan, repeats: int) -> Plan:
    """No single repeat is gated, only all of them together."""
    evals, questions = {}, {}
    for name, once in plan.evals.items():
        ungated = replace(once, spec=once.spec.model_copy(update=_UNGATED))
        for repeat in _repeats_of(plan, name, repeats):
            evals[repeat] = once if repeat == name else ungated
            questions[repeat] = plan.questions[name]
    return replace(plan, evals=evals, questions=questions)


def _reference(plan: Plan, own: VariantFolder, result: Result, repeats: int) -> Reference:
    fields: dict[str, Any] = {"evals": {}, "likelihoods": {}, "provenance": {}}
    for step in all_steps():
        fields |= step.for_reference(own) if step.listed(own) else {}
    for name in plan.evals:
        runs = [Answers.of_variant(own, repeat) for repeat in _repeats_of(plan, name, repeats)]
        rows: dict[str, object] = {}
        for question in plan.questions[name].questions:
            given = [answers.by_id[question.id][0] for answers in runs if answers]
            lengths = [answer.completion_tokens for answer in given]
            rows[question.id] = sum(answer.correct for answer in given), lengths
            if len(runs) == 1:
                rows[question.id] = question.expected, given[0].options
        how = plan.eval_record(name).model_dump(include=set(Asked.model_fields))
        fields["evals" if len(runs) > 1 else "likelihoods"][name] = how | {"questions": rows}
    fields["provenance"] |= {
        "recorded": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "suite": Path(result.suite).name,
        "variant": own.name,
        "args": own.variant.args,
        "commit": result.commit,
        "versions": result.versions | {"graphgate": own.manifest.graphgate},
    }
    return Reference(model=result.model, repeats=repeats, **fields)


def _misses(plan: Plan, reference: Reference, result: Result) -> Iterator[str]:
    """The thresholds and limits that all repeats together miss."""
    scored = result.variants[result.baseline].evals
    for name in reference.evals:
        about, score = plan.eval_record(name), float(reference.score(name))
        if reference.misses(name, about.threshold):
            yield f"{name} scores {score:.1%}, under its threshold of {about.threshold:g}"
        total, runs = len(about.ids) * reference.repeats, _repeats_of(plan, name, reference.repeats)
        for fault, limit in about.limits.items():
            count = sum(getattr(scored[repeat], fault) for repeat in runs)
            if count > counts.allowed(limit, total):
                yield f"{count} of {name}'s {total} replies are {fault}, over its limit"


def _worse_than(earlier: Reference, plan: Plan, new: Reference, own: VariantFolder) -> list[str]:
    """A broken build must not replace a good reference."""
    doubts, side = [], ReferenceSide(earlier)
    for name, on_file in (earlier.evals | earlier.likelihoods).items():
        ours, theirs = ReferenceSide(new).read(Answers, name), side.read(Answers, name)
        if not (ours and theirs) or on_file.differences(about := plan.eval_record(name)):
            continue
        before, now = theirs.means("credit", about.ids), ours.means("credit", about.ids)
        is_beyond_chance = now.mean() < counts.wilson(round(before.sum()), len(before))[0]
        p_value = loss.p_value(before - now, about.margin or 0)
        if is_beyond_chance or p_value <= plan.suite.spec.false_alarm_budget:
            points = f"{100 * (before - now).mean():.1f} points under the file"
            both = f"it scores {now.mean():.1%}, and the file has {before.mean():.1%}"
            doubts.append(f"{name} is {points}: {both} ({_TO_REPLACE})")
    if earlier.model == new.model and earlier.probes:
        for name, check in judge_variant(own, Sides([side])).probes.items():
            if check.verdict == "fail":
                return [*doubts, f"the probe {name} fails against the file ({_TO_REPLACE})"]
    return doubts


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
