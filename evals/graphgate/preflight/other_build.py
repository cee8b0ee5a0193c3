"""Can the variants be compared with the other build, or with a stored run in its place?"""

import dataclasses
from pathlib import Path

from graphgate import verdict
from graphgate.common import diff, secrets
from graphgate.engine.builds import Build
from graphgate.errors import InputError, Place, Problem
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.preflight import packages, server_flags
from graphgate.steps import planned
from graphgate.store.folder import RunFolder
from graphgate.store.records import Asked
from graphgate.store.variant_folder import VariantFolder

_ASKED_HOW = {*Asked.model_fields, "scoring"}


def on_build(
    plan: Plan, build: Build, against: RunFolder | None = None, start: Build | None = None
) -> Plan:
    """The same plan on another build. What that build refuses or can't serve is not launched."""
    builds = Builds(build, against, base=start)
    other = dataclasses.replace(plan, builds=builds, unsupported={}, notes=[])
    lacks: list[Problem] = []
    try:
        other.packages = packages.supply(other, build, lacks, to_run=True)
    except InputError as error:
        lacks += error.problems
    other.notes.clear()  # preflight has given them
    for name, variant in other.variants.items():
        problems = list(lacks)
        alone = dataclasses.replace(other.of(name), variants={name: variant}, notes=[])
        server_flags.check(alone, problems, to_run=True)
        if problems:
            other.unsupported[name] = problems[0].message
    return other


def check(plan: Plan, problems: list[Problem]) -> None:
    stored, out = plan.builds.against, plan.request.out
    if stored and not plan.compared:
        message = f"none of {', '.join(plan.variants)} can be compared with {plan.request.against}"
        problems.append(Problem(message, fix="choose a variant that both sides run"))
    problems += files_that_do_not_compile(plan.builds)
    if not isinstance(stored, RunFolder):
        return
    place, misfits = Place(stored.path), []
    if out and Path(out).resolve() == stored.path.resolve():
        problems.append(Problem("a run can't be compared with itself", fix="use another --out"))
    result, theirs = verdict.judge(stored), VariantFolder.all_in(stored)
    for name in plan.compared:
        lead = result.variants[name].lead(result.variants[name].verdict)
        if lead and lead.kind in ("unfinished", "no_state"):
            fix = f"resume it: run its command again, with --resume --out {stored.path}"
            problems.append(Problem("that run did not finish", place, fix))
        misfits += _misfits(plan.of(name), theirs[name])
    if misfits:
        lines = ["can't be compared with, as these differ (then against now):", *misfits]
        problems.append(Problem("\n  ".join(lines), place, "run that side again"))


def files_that_do_not_compile(builds: Builds) -> list[Problem]:
    problems = []
    for name, why in builds.change.broken.items() if builds.change else ():
        problems.append(Problem(f"SGLang's {name} does not compile: {why}", fix="fix that file"))
    return problems


def _misfits(plan: Plan, stored: VariantFolder) -> list[str]:
    misfits, model = [], secrets.hide(plan.suite.spec.model)
    if stored.model not in (model, plan.suite.spec.reference_model):
        misfits.append(f"the model of {stored.name}: {stored.model} against {model}")
    for name in planned(plan, lambda step: step.compares)[stored.name]:
        if name not in stored.listed:
            misfits.append(f"{stored.name} was not asked {name}")
        elif name in plan.questions:
            then = {name: stored.evals[name].model_dump(include=_ASKED_HOW)}
            now = {name: plan.eval_record(name).model_dump(include=_ASKED_HOW)}
            misfits += diff.describe(then, now)
    return misfits
