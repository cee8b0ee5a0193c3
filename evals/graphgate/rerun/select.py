"""Turns the command in a comment into jobs.

Only tests under `registered/` can be selected, and none of them is imported.
"""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.preflight import registered_files
from graphgate.preflight.registered_files import CPU_RUNNER, CaseClass, RegisteredFile
from graphgate.preflight.runners import SETUP_MINUTES, RunnerSpec, unknown_runner
from graphgate.rerun import changes
from graphgate.rerun.command import Command

_MOST_JOBS = 256  # in one matrix, on GitHub Actions
_THE_CHANGE = "the changed lines, on twins"  # stands for a file's name, in the job for the change
_CHANGE_SECONDS = 180  # about how long that job takes
Picks = dict[CaseClass, list[str]]  # the methods to run of each class. An empty list means all


class Job(BaseModel):
    """One test class with its server, one file that needs none, or the twins for the change."""

    file: str
    tests: list[str]
    suite: str | None
    variant: str | None
    runner: str
    gpus: bool
    est_time: float  # seconds
    limit_minutes: int
    deadline: str
    command: list[str]
    has_baseline: bool = False  # another job runs it, so this one need not

    @property
    def is_for_the_change(self) -> bool:
        return self.file == _THE_CHANGE

    @property
    def class_name(self) -> str:
        return self.tests[0].partition(".")[0]

    @property
    def name(self) -> str:
        if self.variant:
            return f"{self.file}::{self.class_name}"
        return self.file


def _read_tests(root: Path) -> dict[str, RegisteredFile]:
    """Read the project's test files, and key each by its path below `registered/`."""
    folder = root / "registered"
    tests = registered_files.under(folder)
    return {test.path.relative_to(folder).as_posix(): test for test in tests}


def own_part(command: Command, root: Path) -> Command:
    """Return the command without SGLang's own tests, which are for SGLang's bot to answer."""
    tests = _read_tests(root)

    def is_ours(spec: str) -> bool:
        written = spec.partition("::")[0]
        if written.removeprefix("./").startswith("test/registered/"):
            return False
        return bool(_matches(written, tests) or _input_file(written, root))

    groups = tuple(group for group in command.groups if is_ours(_group_as_spec(group)))
    specs = tuple(spec for spec in command.specs if is_ours(spec))
    return replace(command, specs=specs, groups=groups)


def _group_as_spec(group: str) -> str:
    """End a group's name with one slash, which is how a spec names a folder."""
    return group.rstrip("/") + "/"


def _input_file(spec: str, root: Path) -> Path | None:
    """Return the project's suite or preset that a spec names, if it names one.

    The spec is the file's path from the project's root, or from a folder above that.
    """
    _, configs, below_configs = spec.rpartition("configs/")
    path = (root / configs / below_configs).resolve()
    if configs and path.is_relative_to(root.resolve()) and os.path.isfile(path):  # noqa: PTH113
        return path
    return None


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
    tests = _read_tests(root)
    if not tests:
        fix = "run this in the project"
        raise InputError(Problem("holds no registered tests", Place(root / "registered"), fix))

    picks: Picks = {}
    problems: list[Problem] = []
    changed_paths: set[Path] = set()
    if command.changed:
        changed_paths = {path.resolve() for path in changed}
    group_specs = [_group_as_spec(group) for group in command.groups]
    for spec in [*group_specs, *command.specs]:
        input_file = _input_file(spec, root)
        if input_file:  # naming a suite or a preset selects what a change to it would
            changed_paths.add(input_file)
            continue
        problem = _pick_named(picks, spec, tests)
        if problem:
            problems.append(problem)
    if changed_paths:
        _pick_changed(picks, list(tests.values()), changed_paths, root)
    with_baselines = _pick_baselines(picks, tests.values())

    jobs: list[Job] = []
    for test in tests.values():
        file_jobs, file_problems = _jobs_of_file(test, picks, with_baselines, runners, root)
        jobs += file_jobs
        problems += file_problems
    if command.changed and changes.of_the_engine(changed_paths) and CPU_RUNNER in runners:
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


def _pick(picks: Picks, cases: list[CaseClass], methods: list[str]) -> None:
    """Add methods of these classes to the picks. No methods means all, and all stays all."""
    for case in cases:
        if not methods or picks.get(case) == []:
            picks[case] = []
        else:
            picks[case] = list(dict.fromkeys(picks.get(case, []) + methods))


def _pick_changed(picks: Picks, tests: list[RegisteredFile], paths: set[Path], root: Path) -> None:
    """Pick the tests that the changed paths affect, and the CPU tests that go before those."""
    sources = changes.of_the_engine(paths)
    paired = set()
    for test in tests:
        cases = test.parts()
        if not changes.is_affected(test, paths, root):
            cases = [case for case in cases if changes.is_guarding(case, sources)]
        _pick(picks, cases, [])
        for case in cases:
            paired.update(case.paired_regressions())
    for test in tests:
        if test.path.resolve() in paired:
            _pick(picks, test.parts(), [])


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
        methods_to_run = picks[case] or case.methods
        # A baseline's class that lacks one of these would leave it without a comparison.
        if set(methods_to_run) <= set(baseline.methods):
            _pick(picks, [baseline], picks[case])
            with_baselines.add(case)
    return with_baselines


def _matches(written: str, tests: dict[str, RegisteredFile]) -> list[str]:
    """Return the names of the tests that a folder, a glob or a file's name stands for.

    A path may start anywhere above registered/, as in a pull request's list of files.
    """
    path = re.sub(r"^(.*/)?registered/|^\./", "", written)
    if written.endswith("/"):
        return [name for name in tests if name.startswith(path)]
    if glob.has_magic(path):
        if "/" in path:
            return [name for name in tests if fnmatch.fnmatchcase(name, path)]
        return [name for name in tests if fnmatch.fnmatchcase(Path(name).name, path)]
    if path in tests:
        return [path]
    return [name for name in tests if f"/{name}".endswith((f"/{path}", f"/{path}.py"))]


def _pick_named(picks: Picks, spec: str, tests: dict[str, RegisteredFile]) -> Problem | None:
    """Pick what `FILE[::Class[.method]]` names, or return why it names nothing."""
    written, has_selector, selector = spec.partition("::")
    matches = _matches(written, tests)
    if not matches:
        return _no_match(written, tests)
    may_name_several = written.endswith("/") or glob.has_magic(written)
    if len(matches) > 1 and not may_name_several:
        return Problem(f"`{written}` is ambiguous", fix=f"use one of: {', '.join(matches)}")
    if not has_selector:
        for name in matches:
            _pick(picks, tests[name].parts(), [])
        return None
    if may_name_several:
        return Problem(f"`{spec}`: a class can't follow a glob", fix="name one file")
    return _pick_class(picks, tests[matches[0]], selector)


def _no_match(written: str, tests: dict[str, RegisteredFile]) -> Problem:
    """Say that there is no such group or test, and suggest one with a similar name."""
    if written.endswith("/"):
        groups = set()
        for name in tests:
            for folder in Path(name).parents[:-1]:  # the last parent is "."
                groups.add(folder.as_posix())
        return Problem(f"there is no group `{written[:-1]}`", fix=suggest(written, groups))
    fix = suggest(Path(written).name, {Path(name).name for name in tests})
    return Problem(f"`{written}` matches no test under registered/", fix=fix)


def _pick_class(picks: Picks, test: RegisteredFile, selector: str) -> Problem | None:
    """Pick the `Class`, `Class.method` or `Class::method` of a file, or return why it has none."""
    name, _, method = selector.replace("::", ".").partition(".")
    if name not in test.classes:
        return Problem(f"{test.path.name} has no class `{name}`", fix=suggest(name, test.classes))
    case = test.classes[name]
    if method and method not in case.methods:
        return Problem(f"{name} has no test `{method}`", fix=suggest(method, set(case.methods)))
    _pick(picks, [case], [method] if method else [])
    return None


def _suite_name(written: str | None, test_file: Path, root: Path) -> str | None:
    """Return a class's `suite` as `graphgate run` takes it in the project's root.

    A name stays as it is. A path was written relative to the test's file.
    """
    if written and (test_file.parent / written).is_file():
        return os.path.relpath(test_file.parent / written, root)
    return written


def _job(
    case: CaseClass, methods: list[str], runner: RunnerSpec, seconds: float, root: Path
) -> Job:
    """Make the job that runs these methods of a class. With no methods, it runs them all."""
    file = case.file.relative_to(root).as_posix()
    tests = [f"{case.name}.{method}" for method in methods]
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
    )


def job_for_the_change(runner: RunnerSpec, base: str) -> Job:
    """Make the job that runs the changed lines on twins.

    It chooses its twins itself, as only it has both sides' code.
    """
    return Job(
        file=_THE_CHANGE,
        tests=[],
        suite=None,
        variant=None,
        runner=runner.label,
        gpus=runner.gpus,
        est_time=_CHANGE_SECONDS,
        limit_minutes=runner.limit_minutes,
        deadline=f"{runner.limit_minutes - SETUP_MINUTES}m",
        command=["python3", "-P", "-m", "graphgate", "run", "--against", base],
    )
