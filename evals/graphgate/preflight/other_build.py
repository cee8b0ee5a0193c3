"""Checks that the variants can be compared with the other build, or with a stored run of it."""

from collections.abc import Mapping
from pathlib import Path

from graphgate import verdict
from graphgate.common import diff, secrets
from graphgate.errors import InputError, Place, Problem
from graphgate.plan import BuildSetup, Plan
from graphgate.plan.builds import Builds
from graphgate.plan.outline import Outline
from graphgate.preflight import packages, server_flags
from graphgate.preflight.remarks import Remarks
from graphgate.questions.load import QuestionSet
from graphgate.steps import planned
from graphgate.store.folder import RunFolder
from graphgate.store.records import Asked
from graphgate.store.variant_folder import VariantFolder

_ASKED_HOW = {*Asked.model_fields, "scoring"}


def on_build(plan: Plan, builds: Builds) -> Plan:
    """Return the same plan on other builds, with the packages that their engine requires.

    A variant that this engine refuses, or can't serve, is unsupported and will not be launched.
    """
    of_packages = Remarks()
    folder = None
    try:
        folder = packages.supply(plan.served_by(builds), builds.engine, of_packages, to_run=True)
    except InputError as error:
        of_packages.problems += error.problems
    unsupported: dict[str, str] = {}
    for name, variant in plan.variants.items():
        remarks = Remarks(problems=list(of_packages.problems))
        alone = plan.derive(variants=[variant]).of(name).served_by(builds, folder)
        unsupported |= server_flags.check(alone, remarks, to_run=True)
        if remarks.problems:
            unsupported[name] = remarks.problems[0].message
    return plan.derive(setup=BuildSetup(builds, folder, unsupported))


def check(outline: Outline, questions: Mapping[str, QuestionSet], remarks: Remarks) -> None:
    """Refuse an --against that nothing could be compared with."""
    against = outline.builds.against
    if against and not outline.compared:
        names = ", ".join(outline.variants)
        message = f"none of {names} can be compared with {outline.request.against}"
        remarks.problems.append(Problem(message, fix="choose a variant that both sides run"))
    remarks.problems += files_that_do_not_compile(outline.builds)
    if isinstance(against, RunFolder):
        remarks.problems += _problems_with_a_stored_run(outline, questions, against)


def files_that_do_not_compile(builds: Builds) -> list[Problem]:
    """Return a problem for each file of the change that Python can't compile."""
    if not builds.change:
        return []
    problems = []
    for name, why in builds.change.broken.items():
        problems.append(Problem(f"SGLang's {name} does not compile: {why}", fix="fix that file"))
    return problems


def _problems_with_a_stored_run(
    outline: Outline, questions: Mapping[str, QuestionSet], stored: RunFolder
) -> list[Problem]:
    """Check that the stored run is another one, has finished, and was asked the same."""
    problems = []
    place = Place(stored.path)
    out = outline.request.out
    if out and Path(out).resolve() == stored.path.resolve():
        problems.append(Problem("a run can't be compared with itself", fix="use another --out"))
    result = verdict.judge(stored)
    if bool(result.twin_of) != bool(outline.rehearsal):
        message = "a rehearsal on a twin and a run on the real model can't be compared"
        return [Problem(message, place, "run both with --twin, or both without")]
    folders = VariantFolder.all_in(stored)
    misfits = []
    for name in outline.compared:
        variant = result.variants[name]
        lead = variant.lead(variant.verdict)
        if lead and lead.is_unfinished:
            fix = f"resume it: run its command again, with --resume --out {stored.path}"
            problems.append(Problem("that run did not finish", place, fix))
        misfits += _misfits(outline.of(name), questions, folders[name])
    if misfits:
        lines = ["can't be compared with, as these differ (then against now):", *misfits]
        problems.append(Problem("\n  ".join(lines), place, "run that side again"))
    return problems


def _misfits(
    outline: Outline, questions: Mapping[str, QuestionSet], stored: VariantFolder
) -> list[str]:
    """List the ways in which a stored variant was not asked what this run will ask of it."""
    misfits = []
    model = secrets.hide(outline.suite.spec.model)
    if stored.model not in (model, outline.suite.spec.reference_model):
        misfits.append(f"the model of {stored.name}: {stored.model} against {model}")
    for name in planned(outline, lambda step: step.compares)[stored.name]:
        if name not in stored.listed:
            misfits.append(f"{stored.name} was not asked {name}")
        elif name in questions:
            record = outline.evals[name].record(questions[name], outline.known_answers)
            then = {name: stored.evals[name].model_dump(include=_ASKED_HOW)}
            now = {name: record.model_dump(include=_ASKED_HOW)}
            misfits += diff.describe(then, now)
    return misfits
