"""`run`: the main job, from a suite to a verdict."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from graphgate.common import secrets
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan
from graphgate.preflight import preflight
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.folder import RUNS
from graphgate.store.result import Result
from graphgate.suite.load import find_suite, read_suite
from graphgate.suite.values import seconds
from graphgate.tools import invocation, other_build
from graphgate.tools.other_build import Sides


def run(
    suite: str | Path,
    *,
    out: str | Path | None = None,
    variants: Sequence[str] = (),
    evals: Sequence[str] = (),
    base_url: str | None = None,
    deadline: float | str | None = None,
    resume: bool = False,
    fast: bool = False,
    reference: str | Path | None = None,
    reference_model: str | None = None,
    engine: str | None = None,
    against: str | Path | None = None,
    repo: str | Path | None = None,
    overrides: Sequence[str] = (),
) -> Result:
    """Run a suite, and write its run folder. On bad input, raises InputError before any launch.

    The arguments are those of `graphgate run`. `deadline` is in seconds, or written as "55m".
    `overrides` are those of `--set`.
    """
    started = time.monotonic()
    secrets.learn_environment(os.environ)
    allowed = (
        read_suite(suite, overrides)[0].spec.deadline if deadline is None else duration(deadline)
    )
    ends = started + allowed if allowed else None
    folder = Path(out) if out else folder_for(suite, resume)

    def check() -> tuple[Plan, Sides]:
        other = None if against is None else str(against)
        sides = Sides.of(engine, other, Path(repo) if repo else None, launches=not base_url)
        return preflight(
            suite,
            variants=variants,
            evals=evals,
            base_url=base_url,
            reference=Path(reference) if reference else None,
            reference_model=reference_model,
            build=sides.engine,
            has_other_side=bool(sides.against),
            overrides=overrides,
        ), sides

    plan, sides = before_deadline(check, ends)
    job = Run(plan, folder, fast=fast)
    options = {
        "--eval": list(evals),
        "--base-url": base_url,
        "--deadline": deadline,
        "--fast": fast,
        "--reference": reference and Path(reference),
        "--reference-model": reference_model,
        "--engine": invocation.ref(engine),
        "--against": invocation.ref(against),
        "--repo": repo and Path(repo),
    }
    job.manifest.invocation = invocation.of(plan.suite, options, overrides)
    if sides.against:
        other_build.hold_against(job, sides.against)
        job.manifest.fork = sides.fork
    return job.execute(job.planned(), ends, resume)


def duration(value: float | str) -> float:
    try:
        return seconds(value)
    except ValueError as error:
        fix = getattr(error, "fix", None)
        raise InputError(Problem(f"the deadline: {error}", fix=fix)) from None


def new_folder(suite: str | Path) -> Path:
    return stamped_folder(find_suite(str(suite)).stem)


def stamped_folder(stem: str) -> Path:
    return RUNS / f"{stem}-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


def folder_for(suite: str | Path, resume: bool, mark: str = "run.json") -> Path:
    """A new one, or to resume, the suite's latest that holds this file."""
    if not resume:
        return new_folder(suite)
    stem = find_suite(str(suite)).stem
    found = [path for path in RUNS.glob("*") if path.name.rsplit("-", 3)[0] == stem]
    if not (runs := [path for path in found if (path / mark).exists()]):
        raise InputError(
            Problem(f"{RUNS}/ has no run of {stem} to resume", fix="name it with --out")
        )
    return max(runs)
