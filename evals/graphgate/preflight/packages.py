"""Gives each build the packages that it requires, or says before any launch what to install."""

import importlib.util
import shlex
import sys
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from graphgate.engine import builds, flags, packages, releases, requirements
from graphgate.engine.builds import Build
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan, processes
from graphgate.suite.load import Variant

# It has the same files as the CUDA build, so installing it would overwrite the user's.
_KV_TRANSFER = "mooncake-transfer-engine-non-cuda"


def check(plan: Plan, problems: list[Problem], *, to_run: bool) -> None:
    """Fill in `plan.packages`, and make sure that the other build can have its own."""
    if to_run and _has_no_sglang(plan):
        _choose_a_build(plan)
    if plan.builds.engine or to_run:
        plan.packages = supply(plan, plan.builds.engine, problems, to_run=to_run)
    if isinstance(plan.builds.against, Build) and to_run:
        supply(plan, plan.builds.against, problems, to_run=True)


def supply(
    plan: Plan, build: Build | None, problems: list[Problem], *, to_run: bool
) -> Path | None:
    """Return the folder with what a build, or else the installed SGLang, lacks for this plan.

    Raises InputError if it can't even be imported, as all other problems would follow from that.
    """
    variants = [one for one in plan.variants.values() if plan.runs_our_python(one)]
    twins = _on_twins(plan)
    if not (variants if build else twins):
        return None
    required = _required(plan, build, twins)
    on_gpus = bool(build) and any(_takes_gpus(plan, variant) for variant in variants)
    unmet = packages.unmet(required, on_gpus=on_gpus)
    name = build.record.ref if build else "the installed SGLang"
    if unmet.blocking:
        problem = Problem(f"{name} {_lacks(unmet.blocking, None)}", fix=_command(unmet.blocking))
        if not requirements.installed_version("torch"):  # pip would fetch it as a dependency
            raise InputError(problem)
        if to_run:
            problems.append(problem)
        else:
            plan.notes.append(problem.message)
    try:
        folder = packages.supply(unmet.supplied)
    except InputError as error:
        fix = f"correct what it requires, or run {_command(unmet.supplied)}"
        raise InputError(Problem(f"for {name}, {error.problems[0].message}", fix=fix)) from error
    others = unmet.kept + [one for one in unmet.supplied if _has_only_original(one, folder)]
    if others and build:  # the installed SGLang is as its user made it
        plan.notes.append(f"SGLang {_lacks(others, folder)}")
    return folder


def _has_only_original(requirement: Requirement, folder: Path | None) -> bool:
    served = packages.in_place_of(requirement, folder).split()[0]
    return served == requirements.FORKED_FROM.get(requirements.name_of(requirement))


def _on_twins(plan: Plan) -> list[Variant]:
    """Return the variants that our own CPU server serves."""
    variants = []
    for variant in plan.variants.values():
        if not plan.base_url and plan.of(variant.name).launcher == flags.CPU_LAUNCHER:
            variants.append(variant)
    return variants


def _has_no_sglang(plan: Plan) -> bool:
    return not plan.builds.engine and any(not plan.engine(one) for one in _on_twins(plan))


def _choose_a_build(plan: Plan) -> None:
    """Serve the checkout that the user is in, or else the release that we lead with."""
    repository = builds.checkout(None)
    if repository:
        build = builds.default(repository)
    else:
        build = builds.resolve(f"sglang=={releases.LEAD}", None)
    plan.builds = replace(plan.builds, engine=build, repository=repository)
    plan.notes.append(f"SGLang is not installed, so this serves {build.record.ref}")


def _required(plan: Plan, build: Build | None, twins: list[Variant]) -> list[Requirement]:
    if build:
        required = list(build.requires)
    else:
        installed = plan.engine(twins[0])
        required = requirements.of_package(installed.package) if installed else []
    is_split = any(process.role for twin in twins for process in processes.of(twin))
    if is_split and not importlib.util.find_spec("mooncake"):
        required.append(Requirement(_KV_TRANSFER))
    return required


def _takes_gpus(plan: Plan, variant: Variant) -> bool:
    takes_some = any(process.gpus for process in processes.of(variant))
    return takes_some and bool(plan.of(variant.name).uses_gpus)


def _lacks(unmet: list[Requirement], supplied: Path | None) -> str:
    required = ", ".join(map(str, unmet))
    served = ", ".join(packages.in_place_of(requirement, supplied) for requirement in unmet)
    return f"requires {required}, but this environment has {served}"


def _command(wanted: list[Requirement]) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *map(str, wanted)])
