"""Turns the command in a comment into jobs.

Only tests under `registered/` can be selected, and none of them is imported.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from graphgate.errors import InputError, Place, Problem
from graphgate.preflight.registered_files import CPU_RUNNER, CaseClass, RegisteredFile
from graphgate.preflight.runners import SETUP_MINUTES, RunnerSpec, unknown_runner
from graphgate.rerun import changes, specs
from graphgate.rerun.command import Command
from graphgate.rerun.job_record import THE_CHANGE, Job
from graphgate.rerun.picks import Pick, Picks

_MOST_JOBS = 256  # in one matrix, on GitHub Actions
_CHANGE_SECONDS = 180  # about how long the job for the change takes
_GRAPHGATE = ("python3", "-P", "-m", "graphgate")


def select(
    command: Command,
    root: Path,
    changed: Iterable[Path],
    runners: dict[str, RunnerSpec],
    base: str = "main",
) -> list[Job]:
    """Return the jobs that a command asks for, the cheap ones first.

    Raises one InputError with all the problems, such as every spec that is unknown or ambiguous.
    """
    tests = specs.read_tests(root)
    if not tests:
        fix = "run this in the project"
        raise InputError(Problem("holds no registered tests", Place(root / "registered"), fix))

    picks = Picks()
    problems: list[Problem] = []
    changed_paths: set[Path] = set()
    if command.changed:
        changed_paths = {path.resolve() for path in changed}
    named_paths = set()
    for spec in [*map(specs.group_as_spec, command.groups), *command.specs]:
        input_file = specs.input_file(spec, root)
        if input_file:  # naming a suite or a preset selects what a change to it would
            named_paths.add(input_file)
            continue
        problem = specs.pick_named(picks, spec, tests)
        if problem:
            problems.append(problem)
    paths = changed_paths | named_paths
    if paths:
        changes.pick_affected(picks, list(tests.values()), paths, root, runners)
    with_baselines = _pick_baselines(picks, tests.values())

    jobs: list[Job] = []
    for test in tests.values():
        file_jobs, file_problems = _jobs_of_file(test, picks, with_baselines, runners, root)
        jobs += file_jobs
        problems += file_problems
    _add_rehearsals(jobs)
    if changes.of_the_engine(changed_paths) and CPU_RUNNER in runners:
        jobs.append(job_for_the_change(runners[CPU_RUNNER], base))

    problems += _variants_run_twice(jobs)
    if len(jobs) > _MOST_JOBS:
        problems.append(Problem(f"that is {len(jobs)} jobs, and the most is {_MOST_JOBS}"))
    if problems:
        raise InputError(*problems)
    return sorted(jobs, key=lambda job: (job.variant is not None, job.gpus))


def _jobs_of_file(
    test: RegisteredFile,
    picks: Picks,
    with_baselines: set[CaseClass],
    runners: dict[str, RunnerSpec],
    root: Path,
) -> tuple[list[Job], list[Problem]]:
    """Return a job for each picked part of a test file, and what stands in the way of them."""
    is_whole = test.whole in picks
    candidates = [test.whole] if is_whole else list(test.classes.values())
    cases = [case for case in candidates if case in picks]
    if not cases:
        return [], []

    problems = list(test.problems)
    runner = runners.get(test.runner)
    if not runner:
        problems.append(unknown_runner(test, runners))
        return [], problems
    seconds = test.seconds
    if not is_whole:
        seconds /= len(test.classes)
    if seconds > 60 * runner.limit_minutes:
        message = f"takes {seconds:g} s a job, and the limit is {runner.limit_minutes} minutes"
        problems.append(Problem(message, Place(test.path), "split the file"))

    jobs = []
    for case in cases:
        job = _job(case, picks[case], runner, seconds, root)
        job.has_baseline = bool(case.variant) and case in with_baselines
        jobs.append(job)
    return jobs, problems


def _add_rehearsals(jobs: list[Job]) -> None:
    """Give each GPU job the command that rehearses its suite's baseline and selected variants."""
    by_suite: dict[str, list[Job]] = {}
    for job in jobs:
        if job.gpus and job.suite and job.variant:
            by_suite.setdefault(job.suite, []).append(job)
    for suite, its_jobs in by_suite.items():
        command = [*_GRAPHGATE, "run", suite, "--twin"]
        variants = [its_jobs[0].baseline, *(job.variant for job in its_jobs)]
        for variant in dict.fromkeys(variants):
            if variant:
                command += ["--variant", variant]
        for job in its_jobs:
            job.rehearsal = command


def _variants_run_twice(jobs: list[Job]) -> list[Problem]:
    """Return a problem for each job that runs the same variant of a suite as an earlier job."""
    problems = []
    first_jobs: dict[tuple[str | None, str], Job] = {}
    for job in jobs:
        if not job.variant:
            continue
        first = first_jobs.setdefault((job.suite, job.variant), job)
        if first is not job:
            message = f"{first.name} and {job.name} both run {job.variant}, so they can't be merged"
            problems.append(Problem(message, fix="select one, or make them one class"))
    return problems


def _pick_baselines(picks: Picks, tests: Iterable[RegisteredFile]) -> set[CaseClass]:
    """Pick the baseline's class for each picked variant, and return the classes that got one."""
    cases: list[CaseClass] = []
    for test in tests:
        cases += test.classes.values()

    baselines = {}  # by the suite's file. A class that is picked anyway is preferred
    for case in cases:
        is_baseline = case.loaded_suite and case.variant == case.loaded_suite.baseline
        if is_baseline and (case.suite_file not in baselines or case in picks):
            baselines[case.suite_file] = case

    with_baselines = set()
    for case in cases:
        baseline = baselines.get(case.suite_file)
        if not baseline or case not in picks:
            continue
        methods_to_run = picks[case].methods or case.methods
        # A baseline's class that lacks one of these would leave it without a comparison.
        if set(methods_to_run) <= set(baseline.methods):
            picks.add([baseline], f"it is the baseline of {case.variant}", picks[case].methods)
            with_baselines.add(case)
    return with_baselines


def _suite_name(written: str | None, test_file: Path, root: Path) -> str | None:
    """Return a class's `suite` as `graphgate run` takes it in the project's root.

    A name stays as it is. A path was written relative to the test's file.
    """
    if written and (test_file.parent / written).is_file():
        return os.path.relpath(test_file.parent / written, root)
    return written


def _job(case: CaseClass, pick: Pick, runner: RunnerSpec, seconds: float, root: Path) -> Job:
    """Make the job that runs what was picked of a class."""
    file = case.file.relative_to(root).as_posix()
    tests = [f"{case.name}.{method}" for method in pick.methods]
    if not tests and case.name:  # a case with no name stands for its whole file
        tests = [case.name]
    return Job(
        file=file,
        tests=tests,
        suite=_suite_name(case.suite, case.file, root),
        variant=case.variant,
        runner=runner.label,
        gpus=runner.gpus,
        est_time=seconds,
        limit_minutes=runner.limit_minutes,
        deadline=f"{runner.limit_minutes - SETUP_MINUTES}m",
        command=["python3", file, *tests],
        baseline=case.loaded_suite.baseline if case.loaded_suite else None,
        why=pick.why,
        sources=pick.sources,
    )


def job_for_the_change(runner: RunnerSpec, base: str) -> Job:
    """Make the job that runs the changed lines on twins.

    It chooses its twins itself, as only it has both sides' code.
    """
    return Job(
        file=THE_CHANGE,
        tests=[],
        suite=None,
        variant=None,
        runner=runner.label,
        gpus=runner.gpus,
        est_time=_CHANGE_SECONDS,
        limit_minutes=runner.limit_minutes,
        deadline=f"{runner.limit_minutes - SETUP_MINUTES}m",
        command=[*_GRAPHGATE, "run", "--against", base],
        why="SGLang's source changed",
    )
