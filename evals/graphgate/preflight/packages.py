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
from graphgate.plan import processes
from graphgate.plan.builds import Builds
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks
from graphgate.suite.load import Variant

# It has the same files as the CUDA build, so installing it would overwrite the user's.
_KV_TRANSFER = "mooncake-transfer-engine-non-cuda"


def provide(outline: Outline, remarks: Remarks, *, to_run: bool) -> Outline:
    """Return the outline with its build's packages, and see that the other build can have its own.

    A run on a CPU that has no SGLang is given a build too.
    """
    if to_run and _has_no_sglang(outline):
        outline = outline.served_by(_with_a_default_build(outline.builds, remarks))
    folder = None
    if outline.builds.engine or to_run:
        folder = supply(outline, outline.builds.engine, remarks, to_run=to_run)
    if isinstance(outline.builds.against, Build) and to_run:
        supply(outline, outline.builds.against, remarks, to_run=True)
    return outline.served_by(outline.builds, folder)


def supply(outline: Outline, build: Build | None, remarks: Remarks, *, to_run: bool) -> Path | None:
    """Return the folder with what a build, or else the installed SGLang, lacks for these variants.

    Raises InputError if it can't even be imported, as all other problems would follow from that.
    """
    on_the_cpu = _served_on_the_cpu(outline)
    if build:
        name = build.record.ref
        served = [each for each in outline.variants.values() if outline.runs_our_python(each)]
    else:
        name = "the installed SGLang"
        served = on_the_cpu
    if not served:
        return None
    on_gpus = any(_takes_gpus(outline, variant) for variant in served)
    unmet = packages.unmet(_required(outline, build, on_the_cpu), on_gpus=on_gpus)
    if unmet.blocking:
        problem = Problem(f"{name} {_lacks(unmet.blocking, None)}", fix=_command(unmet.blocking))
        if not requirements.installed_version("torch"):  # pip would fetch it as a dependency
            raise InputError(problem)
        if to_run:
            remarks.problems.append(problem)
        else:
            remarks.notes.append(problem.message)
    try:
        folder = packages.supply(unmet.supplied)
    except InputError as error:
        fix = f"correct what it requires, or run {_command(unmet.supplied)}"
        raise InputError(Problem(f"for {name}, {error.problems[0].message}", fix=fix)) from error
    still_unmet = list(unmet.kept)
    for requirement in unmet.supplied:
        if _has_only_original(requirement, folder):
            still_unmet.append(requirement)
    if still_unmet and build:  # the installed SGLang is as its user made it
        remarks.notes.append(f"SGLang {_lacks(still_unmet, folder)}")
    return folder


def _has_only_original(requirement: Requirement, folder: Path | None) -> bool:
    """Say whether a fork is required, and the package that it was forked from is served."""
    served = packages.in_place_of(requirement, folder).split()[0]
    return served == requirements.FORKED_FROM.get(requirements.name_of(requirement))


def _served_on_the_cpu(outline: Outline) -> list[Variant]:
    """Return the variants that our own CPU server serves."""
    variants = []
    for variant in outline.variants.values():
        if not outline.base_url and outline.of(variant.name).launcher == flags.CPU_LAUNCHER:
            variants.append(variant)
    return variants


def _has_no_sglang(outline: Outline) -> bool:
    if outline.builds.engine:
        return False
    return not all(outline.engine(variant) for variant in _served_on_the_cpu(outline))


def _with_a_default_build(chosen: Builds, remarks: Remarks) -> Builds:
    """Serve the checkout that the user is in, or else the release that we lead with."""
    repository = builds.checkout(None)
    if repository:
        build = builds.default(repository)
    else:
        build = builds.resolve(f"sglang=={releases.LEAD}", None)
    remarks.notes.append(f"SGLang is not installed, so this serves {build.record.ref}")
    return replace(chosen, engine=build, repository=repository)


def _required(
    outline: Outline, build: Build | None, on_the_cpu: list[Variant]
) -> list[Requirement]:
    """List what the build requires, and what a split server on the CPU needs beside that."""
    required: list[Requirement] = []
    if build:
        required += build.requires
    else:
        installed = outline.engine(on_the_cpu[0])
        if installed:
            required += requirements.of_package(installed.package)
    is_split = any(_has_roles(variant) for variant in on_the_cpu)
    if is_split and not importlib.util.find_spec("mooncake"):
        required.append(Requirement(_KV_TRANSFER))
    return required


def _has_roles(variant: Variant) -> bool:
    return any(process.role for process in processes.of(variant))


def _takes_gpus(outline: Outline, variant: Variant) -> bool:
    takes_some = any(process.gpus for process in processes.of(variant))
    return takes_some and bool(outline.of(variant.name).uses_gpus)


def _lacks(unmet: list[Requirement], supplied: Path | None) -> str:
    required = ", ".join(map(str, unmet))
    served = ", ".join(packages.in_place_of(requirement, supplied) for requirement in unmet)
    return f"requires {required}, but this environment has {served}"


def _command(wanted: list[Requirement]) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *map(str, wanted)])
