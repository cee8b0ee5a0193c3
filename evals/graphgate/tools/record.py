"""Makes a reference from several runs of the baseline."""

import datetime
from dataclasses import replace
from itertools import product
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
from graphgate.store import answers, jsonfiles
from graphgate.store.answers import Answers
from graphgate.store.records import Asked
from graphgate.store.reference import Reference
from graphgate.store.result import Result
from graphgate.store.sides import ReferenceSide, Sides
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import read_suite
from graphgate.verdict.variants import judge_variant


def record(request: Request, repeats: int, to: Path) -> list[str]:
    """One launch asks every eval `repeats` times. Returns what the thresholds do on it."""
    baseline = read_suite(request.suite)[0].baseline
    plan = preflight(replace(request, variants=[baseline]), with_gates=False).of(baseline)
    earlier, names = _earlier_reference(to), planned(plan, lambda s: s.supporting or s.is_quick)
    names[baseline] += [name for name in plan.evals if name not in names[baseline]]
    run = Run(_repeated(plan, repeats), names, for_comparison=True)
    result, own = run.execute(), run.variant_folder(baseline)
    if result.verdict != "pass":
        again = f" `--resume --out {own.run.path}` goes on from here"
        reason = result.reason + again if result.verdict == "error" else result.reason
        raise GraphgateError(f"no reference was written: {reason}")
    reference = _reference(plan, own, result, repeats)
    if earlier and (doubt := _why_worse(reference, earlier, plan, own)):
        fix = f"To replace it all the same, delete it first. The run is in {own.run.path}"
        raise GraphgateError(f"no reference was written: {doubt}. {fix}")
    lines, kept = risk.describe(plan.suite, reference), own.run.path / "replaced-reference.json"
    if earlier and not kept.exists():
        files.write_atomic(kept, to.read_bytes())
        lines.append(f"the reference that this replaces is kept as {kept}")
    files.write_atomic(to, reference.text())
    return lines


def _repeated(plan: Plan, repeats: int) -> Plan:
    """Each question comes again under other ids, so all repeats are judged as one eval."""
    sets = dict(plan.questions)
    for name, once in plan.questions.items():
        if not once.at_once:  # likelihoods do not vary
            again = product(range(repeats), once.questions)
            questions = [replace(question, id=f"{question.id}.{n}") for n, question in again]
            sets[name] = replace(once, questions=questions)
    return replace(plan, questions=sets)


def _reference(plan: Plan, own: VariantFolder, result: Result, repeats: int) -> Reference:
    fields: dict[str, Any] = {"evals": {}, "likelihoods": {}, "provenance": {}}
    for step in all_steps():
        fields |= step.for_reference(own) if step.listed(own) else {}
    for name in plan.evals:
        once, rows = plan.questions[name], dict[str, object]()
        given = answers.read(answers.file(own, name))
        for question in once.questions:
            if once.at_once:
                rows[question.id] = question.expected, given[question.id].options
            else:
                runs = [given[f"{question.id}.{n}"] for n in range(repeats)]
                lengths = [answer.completion_tokens for answer in runs]
                rows[question.id] = sum(answer.correct for answer in runs), lengths
        how = plan.eval_record(name).model_dump(include=set(Asked.model_fields))
        fields["likelihoods" if once.at_once else "evals"][name] = how | {"questions": rows}
    fields["provenance"] |= {
        "recorded": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "suite": Path(result.suite).name,
        "variant": own.name,
        "args": own.variant.args,
        "commit": result.commit,
        "versions": result.versions | {"graphgate": own.manifest.graphgate},
    }
    return Reference(model=result.model, repeats=repeats, **fields)


def _why_worse(new: Reference, earlier: Reference, plan: Plan, own: VariantFolder) -> str | None:
    """A broken build must not replace a good reference."""
    side = ReferenceSide(earlier)
    for name, on_file in (earlier.evals | earlier.likelihoods).items():
        ours, theirs = Answers.of_reference(new, name), side.read(Answers, name)
        if not (ours and theirs) or on_file.differences(about := plan.eval_record(name)):
            continue
        before, now = theirs.means("credit", about.ids), ours.means("credit", about.ids)
        is_beyond_chance = now.mean() < counts.wilson(round(before.sum()), len(before))[0]
        p_value = loss.p_value(before - now, about.margin or 0)
        if is_beyond_chance or p_value <= plan.suite.spec.false_alarm_budget:
            both = f"it scores {now.mean():.1%}, and the file has {before.mean():.1%}"
            return f"{name} is {100 * (before - now).mean():.1f} points under the file: {both}"
    if earlier.model == new.model and earlier.probes:
        for name, check in judge_variant(own, Sides([side])).probes.items():
            if check.verdict == "fail":
                return f"the probe {name} fails against the file"
    return None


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
