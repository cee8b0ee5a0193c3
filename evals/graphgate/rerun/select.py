"""From a comment to jobs. Only `registered/` can be selected, and nothing is imported."""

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
_THE_CHANGE, _ITS_SECONDS = "the changed lines, on twins", 180
Picks = dict[CaseClass, list[str]]  # the methods to run, or none for all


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
        return f"{self.file}::{self.class_name}" if self.variant else self.file


def _tests(root: Path) -> dict[str, RegisteredFile]:
    folder = root / "registered"
    tests = registered_files.under(folder)
    return {test.path.relative_to(folder).as_posix(): test for test in tests}


def own_part(command: Command, root: Path) -> Command:
    """Without what it asks of SGLang's own tests, which are for SGLang's bot to answer."""
    tests = _tests(root)

    def is_ours(spec: str) -> bool:
        written = spec.partition("::")[0]
        if written.removeprefix("./").startswith("test/registered/"):
            return False
        return bool(_matches(written, tests) or _input_file(written, root))

    groups = tuple(group for group in command.groups if is_ours(f"{group.rstrip('/')}/"))
    return replace(command, specs=tuple(filter(is_ours, command.specs)), groups=groups)


def _input_file(spec: str, root: Path) -> Path | None:
    """A suite or a preset of the project, by its path from there or from a folder above."""
    _, mark, rest = spec.rpartition("configs/")
    path = (root / mark / rest).resolve()
    return path if mark and path.is_relative_to(root.resolve()) and os.path.isfile(path) else None  # noqa: PTH113


def select(
    command: Command,
    root: Path,
    changed: Iterable[Path],
    runners: dict[str, RunnerSpec],
    base: str = "main",
) -> list[Job]:
    """Raises InputError for every spec that is unknown or ambiguous."""
    folder, tests = root / "registered", _tests(root)
    if not tests:
        fix = "run this in the project"
        raise InputError(Problem("holds no registered tests", Place(folder), fix))
    picks: Picks = {}
    problems: list[Problem] = []
    paths = {path.resolve() for path in changed} if command.changed else set()
    for spec in [*(f"{group.rstrip('/')}/" for group in command.groups), *command.specs]:
        if path := _input_file(spec, root):
            paths.add(path)
        elif problem := _pick_named(picks, spec, tests):
            problems.append(problem)
    if paths:
        _pick_changed(picks, list(tests.values()), paths, root)
    with_baselines = _pick_baselines(picks, tests.values())
    jobs: list[Job] = []
    for test in tests.values():
        is_whole = test.whole in picks
        cases = [test.whole] if is_whole else [c for c in test.classes.values() if c in picks]
        if not cases:
            continue
        problems += test.problems
        runner = runners.get(test.runner)
        if not runner:
            problems.append(unknown_runner(test, runners))
            continue
        seconds = test.seconds if is_whole else test.seconds / len(test.classes)
        if seconds > 60 * runner.limit_minutes:
            message = f"takes {seconds:g} s a job, and the limit is {runner.limit_minutes} minutes"
            problems.append(Problem(message, Place(test.path), "split the file"))
        for case in cases:
            job = _job(case, picks[case], runner, seconds, root)
            job.has_baseline = bool(case.variant) and case in with_baselines
            jobs.append(job)
    if command.changed and changes.of_the_engine(paths) and CPU_RUNNER in runners:
        jobs.append(job_for_the_change(runners[CPU_RUNNER], base))
    first: dict[tuple[str | None, str], Job] = {}
    for job in jobs:
        if job.variant and (other := first.setdefault((job.suite, job.variant), job)) is not job:
            message = f"{other.name} and {job.name} both run {job.variant}, so they can't be merged"
            problems.append(Problem(message, fix="select one, or make them one class"))
    if len(jobs) > _MOST_JOBS:
        problems.append(Problem(f"that is {len(jobs)} jobs, and the most is {_MOST_JOBS}"))
    if problems:
        raise InputError(*problems)
    return sorted(jobs, key=lambda job: (job.variant is not None, job.gpus))  # the cheap ones first


def _pick(picks: Picks, cases: list[CaseClass], methods: list[str]) -> None:
    for case in cases:
        if not methods or picks.get(case) == []:
            picks[case] = []
        else:
            picks[case] = list(dict.fromkeys(picks.get(case, []) + methods))


def _pick_changed(picks: Picks, tests: list[RegisteredFile], paths: set[Path], root: Path) -> None:
    sources, paired = changes.of_the_engine(paths), set()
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
    """Adds the baseline's class for each picked variant. Returns the classes that have it."""
    cases = [case for test in tests for case in test.classes.values()]
    baselines, served = {}, set()
    for case in cases:
        is_baseline = case.loaded_suite and case.variant == case.loaded_suite.baseline
        if is_baseline and (case.suite_file not in baselines or case in picks):
            baselines[case.suite_file] = case
    for case in cases:
        baseline = baselines.get(case.suite_file)
        # A class that asks for less than the variant's does would leave that without a comparison.
        if baseline and case in picks and set(picks[case] or case.methods) <= set(baseline.methods):
            _pick(picks, [baseline], picks[case])
            served.add(case)
    return served


def _matches(written: str, tests: dict[str, RegisteredFile]) -> list[str]:
    """A path may start anywhere above registered/, as in a pull request's list of files."""
    path = re.sub(r"^(.*/)?registered/|^\./", "", written)
    if written.endswith("/"):
        return [name for name in tests if name.startswith(path)]
    if glob.has_magic(path):
        return [n for n in tests if fnmatch.fnmatchcase(n if "/" in path else Path(n).name, path)]
    if path in tests:
        return [path]
    return [name for name in tests if f"/{name}".endswith((f"/{path}", f"/{path}.py"))]


def _pick_named(picks: Picks, spec: str, tests: dict[str, RegisteredFile]) -> Problem | None:
    """Picks what `FILE[::Class[.method]]` names, or returns why it names nothing."""
    written, has_selector, selector = spec.partition("::")
    matches, is_several = _matches(written, tests), written.endswith("/") or glob.has_magic(written)
    if not matches and written.endswith("/"):
        groups = {folder.as_posix() for name in tests for folder in Path(name).parents[:-1]}
        return Problem(f"there is no group `{written[:-1]}`", fix=suggest(written, groups))
    if not matches:
        fix = suggest(Path(written).name, {Path(name).name for name in tests})
        return Problem(f"`{written}` matches no test under registered/", fix=fix)
    if len(matches) > 1 and not is_several:
        return Problem(f"`{written}` is ambiguous", fix=f"use one of: {', '.join(matches)}")
    if not has_selector:
        for name in matches:
            _pick(picks, tests[name].parts(), [])
        return None
    if is_several:
        return Problem(f"`{spec}`: a class can't follow a glob", fix="name one file")
    test = tests[matches[0]]
    name, _, method = selector.replace("::", ".").partition(".")
    if name not in test.classes:
        return Problem(f"{test.path.name} has no class `{name}`", fix=suggest(name, test.classes))
    case = test.classes[name]
    if method and method not in case.methods:
        return Problem(f"{name} has no test `{method}`", fix=suggest(method, set(case.methods)))
    _pick(picks, [case], [method] if method else [])
    return None


def _suite_name(written: str | None, test_file: Path, root: Path) -> str | None:
    """As `graphgate run` takes it in the project's root: a path is relative to the test's file."""
    is_path = written and (test_file.parent / written).is_file()
    return os.path.relpath(test_file.parent / written, root) if written and is_path else written


def _job(
    case: CaseClass, methods: list[str], runner: RunnerSpec, seconds: float, root: Path
) -> Job:
    file = case.file.relative_to(root).as_posix()
    tests = [f"{case.name}.{method}" for method in methods] or ([case.name] if case.name else [])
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
    """It chooses its twins itself, as only it has both sides' code."""
    return Job(
        file=_THE_CHANGE,
        tests=[],
        suite=None,
        variant=None,
        runner=runner.label,
        gpus=runner.gpus,
        est_time=_ITS_SECONDS,
        limit_minutes=runner.limit_minutes,
        deadline=f"{runner.limit_minutes - SETUP_MINUTES}m",
        command=["python3", "-P", "-m", "graphgate", "run", "--against", base],
    )
