"""The other side of --against: a run of another build, which is cached, or a stored run."""

import contextlib
import dataclasses
import hashlib
import json
import os
import platform
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from graphgate.common import files
from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.engine.builds import Build, BuildRecord
from graphgate.errors import InputError, Place, Problem
from graphgate.launch import gpus
from graphgate.model import files as model_files
from graphgate.plan import Plan
from graphgate.preflight import server_flags
from graphgate.runner.resuming import identity
from graphgate.runner.run import Run
from graphgate.store.folder import RunFolder, differences
from graphgate.store.variant_folder import VariantFolder

_ENGINE_VARIABLES = ("SGLANG_", "SGL_", "NCCL_", "FLASHINFER_", "TORCH_", "NVIDIA_TF32")


@dataclasses.dataclass(frozen=True)
class Sides:
    """What --engine, --against and --repo come to."""

    engine: Build | None = None
    against: Build | RunFolder | None = None
    repository: Repository | None = None

    @property
    def fork(self) -> str | None:
        """Where the two parted, if the other side has commits that this one lacks."""
        if not (self.repository and self.engine and isinstance(self.against, Build)):
            return None
        ours, theirs = self.engine.record.commit, self.against.record.commit
        base = self.repository.attempt("merge-base", ours, theirs) if ours and theirs else None
        return base if base != theirs else None

    @classmethod
    def of(
        cls, engine: str | None, against: str | None, repo: Path | None, launches: bool = True
    ) -> "Sides":
        """Raises InputError for a build that is not there."""
        if engine and not launches:
            raise InputError(Problem("--engine can't choose the build of a running server"))
        if engine is None and against is None and repo is None:
            return cls()
        repository, other = builds.checkout(repo), None
        stored = RunFolder(Path(against or "").expanduser())
        if against is not None:
            other = (
                stored if against and stored.holds_a_run else builds.resolve(against, repository)
            )
        if engine is not None:
            return cls(builds.resolve(engine, repository), other, repository)
        is_chosen = launches and (repository or isinstance(other, Build))
        return cls(builds.default(repository) if is_chosen else None, other, repository)


def on_build(plan: Plan, build: Build) -> Plan:
    """The same plan on another build. What that build's own parser refuses is not launched."""
    other = dataclasses.replace(plan, build=build, base_url=None, unsupported={}, notes=[])
    for name, variant in other.variants.items():
        problems: list[Problem] = []
        alone = dataclasses.replace(other.of(name), variants={name: variant})
        server_flags.check(alone, problems, [], to_run=True)
        if problems:
            other.unsupported[name] = problems[0].message
    return other


def _cached_run(ours: Run, build: Build, deadline: float | None) -> Run:
    """Asks only what no earlier run with this build, these settings and this hardware has."""
    variants = {name: ours.plan.variants[name] for name in ours.manifest.compared}
    plan = dataclasses.replace(ours.plan, variants=variants, reference=None)
    run = Run(on_build(plan, build), Path(), for_comparison=True)
    names = run.planned(lambda step: step.compares or step.supporting)
    run.manifest.fast, run.manifest.commit, run.manifest.steps = False, build.record.commit, names
    run.progress.prefix = f"on {build.record.ref}: "
    models = [model_files.stamps(part.model) for part in plan.parts()]
    for variant in variants.values():  # a chat template or a draft model, say
        for value in variant.args.values():
            for word in map(str, value if isinstance(value, list) else [value]):
                models.append(model_files.file_stamps(plan.working_folder / (word or "-")))
    about = [identity(run.manifest), names, build.record.code, models, _surroundings()]
    key = hashlib.sha256(json.dumps(about, sort_keys=True).encode()).hexdigest()[:24]
    run.folder = RunFolder(files.cache_folder() / "answers" / key)
    with run.opened(names, resume=True):
        run.advance(deadline)
    if not (run.launches or run.stopped or run.plan.unsupported):
        run.progress.say("its answers are in the cache, so nothing was launched")
    return run


def _surroundings() -> list[object]:
    """All that both builds share, and that answers depend on."""
    packages = sorted(f"{own.name} {own.version}" for own in metadata.distributions())
    variables = {k: v for k, v in os.environ.items() if k.startswith(_ENGINE_VARIABLES)}
    return [platform.machine(), gpus.describe() or _processor(), packages, variables]


def _processor() -> list[str]:
    with contextlib.suppress(OSError):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        return sorted({line for line in lines if line.startswith(("model name", "flags"))})
    return []


def hold_against(run: Run, other: Build | RunFolder) -> None:
    """Make that the run's other side. Raises InputError if no variant could be compared."""
    plan, manifest = run.plan, run.manifest
    if isinstance(other, RunFolder) and other.path.resolve() == run.folder.path.resolve():
        raise InputError(Problem("a run can't be compared with itself", fix="use another --out"))
    if isinstance(other, Build):
        manifest.against = other.record
        manifest.compared = [name for name, own in plan.variants.items() if plan.is_overlaid(own)]
    else:
        stored = other.manifest()
        record = stored.engine or BuildRecord(
            ref="", version=stored.settings.versions.get("sglang")
        )
        manifest.against = record.model_copy(update={"ref": other.path.resolve().name})
        manifest.compared = [name for name in plan.variants if name in stored.steps]
        if found := list(_misfits(run, other)):
            message = "\n  ".join(
                ["can't be compared with, as these differ (then against now):", *found]
            )
            raise InputError(Problem(message, Place(other.path), "run that side again"))
    if not manifest.compared:
        message = f"none of {', '.join(plan.variants)} can be compared with {manifest.against.ref}"
        raise InputError(Problem(message, fix="choose a variant that both sides run"))

    def fetch(deadline: float | None) -> None:
        folder = other
        if isinstance(folder, Build):
            theirs = _cached_run(run, folder, deadline)
            run.stopped, folder = theirs.stopped, theirs.folder
        folder.copy_to(run.folder.against, folder.manifest().steps)

    run.before_launching = fetch


def _misfits(run: Run, stored: RunFolder) -> Iterator[str]:
    asked_how, manifest = {"content_hash", "protocol", "sampling", "scoring"}, stored.manifest()
    for name in run.manifest.compared:
        then, now = VariantFolder(stored, manifest, name), run.corner(name)
        if then.model not in (now.model, run.plan.suite.spec.reference_model):
            yield from differences(then.model, now.model, f"the model of {name}")
        for key, record in now.evals.items():
            if key not in then.listed:
                yield f"{name} was not asked {key}"
            else:
                both = (own.model_dump(include=asked_how) for own in (then.evals[key], record))
                yield from differences(next(both), next(both), key)
