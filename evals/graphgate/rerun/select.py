"""From a comment to jobs. Only `registered/` can be selected, and nothing is imported."""

import fnmatch
import glob
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.preflight import registered_files
from graphgate.preflight.registered_files import RegisteredFile
from graphgate.preflight.runners import SETUP_MINUTES, Runner, unknown_runner
from graphgate.rerun import changes
from graphgate.rerun.command import Command

_MOST_JOBS = 256  # in one matrix, on GitHub Actions
_VARIANT_TESTS = ["test_features", "test_probes", "test_other_checks", "test_zz_memory"]
_MIXIN_TESTS = {
    "VariantMixin": _VARIANT_TESTS,
    "GSM8KMixin": [*_VARIANT_TESTS, "test_gsm8k"],
    "MMMUProMixin": [*_VARIANT_TESTS, "test_mmmu_pro"],
    "AccuracyMixin": [*_VARIANT_TESTS, "test_gsm8k", "test_mmmu_pro"],
}

# By file, then by class (None for the whole of a file with no variants): methods, or none for all.
Picks = dict[Path, dict[str | None, list[str]]]


class Job(BaseModel):
    """One test class with its server, or one file that needs none."""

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
    def name(self) -> str:
        return "::".join(
            [self.file, *({test.partition(".")[0] for test in self.tests} if self.variant else ())]
        )


def _tests(root: Path) -> dict[str, RegisteredFile]:
    folder = root / "registered"
    return {
        test.path.relative_to(folder).as_posix(): test for test in registered_files.under(folder)
    }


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
    command: Command, root: Path, changed: Iterable[Path], runners: dict[str, Runner]
) -> list[Job]:
    """Raises InputError for every spec that is unknown or ambiguous."""
    folder, tests = root / "registered", _tests(root)
    if not tests:
        raise InputError(
            Problem("holds no registered tests", Place(folder), "run this in the project")
        )
    picks: Picks = {}
    problems: list[Problem] = []
    for spec in [*(f"{group.rstrip('/')}/" for group in command.groups), *command.specs]:
        if path := _input_file(spec, root):
            _pick_changed(picks, list(tests.values()), {path}, root)
            continue
        try:
            for test, case, method in _resolve(spec, tests):
                _pick(picks, test, case, method)
        except InputError as error:
            problems += error.problems
    if command.changed:
        _pick_changed(picks, list(tests.values()), {path.resolve() for path in changed}, root)
    with_baselines = _pick_baselines(picks, list(tests.values()))
    jobs: list[Job] = []
    for test in (test for test in tests.values() if test.path in picks):
        problems += test.problems
        if runner := runners.get(test.runner):
            jobs += _jobs(test, picks[test.path], runner, root, problems)
        else:
            problems.append(unknown_runner(test, runners))
    for job in jobs:
        job.has_baseline = (
            (root / job.file, job.tests[0].partition(".")[0]) in with_baselines
            if job.variant
            else False
        )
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


def _pick_changed(picks: Picks, tests: list[RegisteredFile], paths: set[Path], root: Path) -> None:
    sources, paired = changes.of_the_engine(paths), set()
    for test in tests:
        is_affected = changes.is_affected(test, paths, root)
        if is_affected:
            _pick(picks, test, None, None)
        for name, case in test.classes.items():
            if case.variant and (is_affected or changes.is_guarding(case, test, sources)):
                _pick(picks, test, name, None)
                paired.update(changes.paired_regressions(case, test))
    for test in tests:
        if test.path.resolve() in paired:
            _pick(picks, test, None, None)


def _pick_baselines(picks: Picks, tests: list[RegisteredFile]) -> set[tuple[Path, str]]:
    """Adds the baseline's class for each picked variant. Returns the classes that have it."""
    suites, baselines, served = {}, {}, set()
    for test in tests:
        for name, case in test.classes.items():
            if suite := changes.suite_of_case(case, test):
                suites[test.path, name] = suite.path
                if case.variant == suite.baseline and (
                    suite.path not in baselines or name in picks.get(test.path, ())
                ):
                    baselines[suite.path] = test, name
    for (path, name), suite_path in suites.items():
        if name not in picks.get(path, ()) or suite_path not in baselines:
            continue
        test, theirs = baselines[suite_path]
        ours = next(own for own in tests if own.path == path).classes[name]
        # A class that asks for less than the variant's does would leave that without a comparison.
        if set(picks[path][name] or _methods(ours)) <= set(_methods(test.classes[theirs])):
            for method in list(picks[path][name]) or [""]:
                _pick(picks, test, theirs, method)
            served.add((path, name))
    return served


def _methods(case: registered_files.CaseClass) -> list[str]:
    return case.methods + [name for base in case.bases for name in _MIXIN_TESTS.get(base, ())]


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


def _resolve(
    spec: str, tests: dict[str, RegisteredFile]
) -> Iterator[tuple[RegisteredFile, str | None, str | None]]:
    written, _, selector = spec.partition("::")
    matches, is_several = _matches(written, tests), written.endswith("/") or glob.has_magic(written)
    if not matches and written.endswith("/"):
        groups = {folder.as_posix() for name in tests for folder in Path(name).parents[:-1]}
        raise InputError(
            Problem(f"there is no group `{written[:-1]}`", fix=suggest(written, groups))
        )
    if not matches:
        fix = suggest(Path(written).name, {Path(name).name for name in tests})
        raise InputError(Problem(f"`{written}` matches no test under registered/", fix=fix))
    if len(matches) > 1 and not is_several:
        raise InputError(
            Problem(f"`{written}` is ambiguous", fix=f"use one of: {', '.join(matches)}")
        )
    if "::" in spec and is_several:
        raise InputError(Problem(f"`{spec}`: a class can't follow a glob", fix="name one file"))
    case, _, method = selector.replace("::", ".").partition(".")
    if "::" in spec:
        _check_selector(tests[matches[0]], case, method)
    for name in matches:
        yield tests[name], case or None, method or None


def _check_selector(test: RegisteredFile, case: str, method: str) -> None:
    if case not in test.classes:
        raise InputError(
            Problem(f"{test.path.name} has no class `{case}`", fix=suggest(case, test.classes))
        )
    methods = _methods(test.classes[case])
    if method and method not in methods:
        raise InputError(
            Problem(f"{case} has no test `{method}`", fix=suggest(method, set(methods)))
        )


def _pick(picks: Picks, test: RegisteredFile, case: str | None, method: str | None) -> None:
    has_variants = any(found.variant for found in test.classes.values())
    own = picks.setdefault(test.path, {})
    for name in [case] if case or not has_variants else list(test.classes):
        if not method:
            own[name] = []
        elif own.get(name) != []:
            own[name] = list(dict.fromkeys([*own.get(name, []), method]))


def _suite_name(written: str | None, test_file: Path, root: Path) -> str | None:
    """As `graphgate run` takes it in the project's root: a path is relative to the test's file."""
    is_path = written and (test_file.parent / written).is_file()
    return os.path.relpath(test_file.parent / written, root) if written and is_path else written


def _jobs(
    test: RegisteredFile,
    picked: dict[str | None, list[str]],
    runner: Runner,
    root: Path,
    problems: list[Problem],
) -> Iterator[Job]:
    file = test.path.relative_to(root).as_posix()
    for name in [None] if None in picked else [name for name in test.classes if name in picked]:
        case = test.classes[name] if name else registered_files.CaseClass()
        tests = [f"{name}.{method}" for method in picked[name]] or ([name] if name else [])
        seconds = test.seconds / (len(test.classes) if name else 1)
        if seconds > 60 * runner.limit_minutes:
            message = f"takes {seconds:g} s a job, and the limit is {runner.limit_minutes} minutes"
            problems.append(Problem(message, Place(test.path), "split the file"))
        yield Job(
            file=file,
            tests=tests,
            suite=_suite_name(case.suite, test.path, root),
            variant=case.variant,
            runner=runner.label,
            gpus=runner.gpus,
            est_time=seconds,
            limit_minutes=runner.limit_minutes,
            deadline=f"{runner.limit_minutes - SETUP_MINUTES}m",
            command=["python3", file, *tests],
        )
