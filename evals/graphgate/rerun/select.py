"""From a comment to jobs. Only `registered/` can be selected, and nothing is imported."""

import fnmatch
import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from graphgate import project
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.preflight import registered_files
from graphgate.preflight.registered_files import RegisteredFile
from graphgate.rerun import changes
from graphgate.rerun.command import Command
from graphgate.suite import document
from graphgate.suite.schema import Section
from graphgate.suite.validation import validate
from graphgate.suite.values import Count, Name

_SETUP_MINUTES = 8  # of a job's limit: for checkout and install before, and the upload after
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


class Runner(Section):
    label: Name
    limit_minutes: Annotated[Count, Field(gt=_SETUP_MINUTES)]
    gpus: bool = False


class RunnerTable(Section):
    runners: dict[str, Runner]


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

    @property
    def name(self) -> str:
        return "::".join(
            [self.file, *({test.partition(".")[0] for test in self.tests} if self.variant else ())]
        )


def read_runners(root: Path) -> dict[str, Runner]:
    path = next(p for r in (root, project.SHIPPED) if (p := r / "ci/runners.yaml").is_file())
    table, problems = validate(RunnerTable, document.read(path))
    if problems:
        raise InputError(*problems)
    return table.runners


def select(
    command: Command, root: Path, changed: Iterable[Path], runners: dict[str, Runner]
) -> list[Job]:
    """Raises InputError for every spec that is unknown or ambiguous."""
    folder = root / "registered"
    tests = {
        test.path.relative_to(folder).as_posix(): test for test in registered_files.under(folder)
    }
    if not tests:
        raise InputError(
            Problem("holds no registered tests", Place(folder), "run this in the project")
        )
    picks: Picks = {}
    problems: list[Problem] = []
    for spec in [*(f"{group.rstrip('/')}/" for group in command.groups), *command.specs]:
        try:
            for test, case, method in _resolve(spec, tests):
                _pick(picks, test, case, method)
        except InputError as error:
            problems += error.problems
    if command.changed:
        _pick_changed(picks, list(tests.values()), {path.resolve() for path in changed}, root)
    jobs: list[Job] = []
    for test in (test for test in tests.values() if test.path in picks):
        problems += test.problems
        if runner := runners.get(test.runner):
            jobs += _jobs(test, picks[test.path], runner, root, problems)
        else:
            message = f"asks for the runner `{test.runner}`, which is not in the table"
            problems.append(Problem(message, Place(test.path), suggest(test.runner, runners)))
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


def _resolve(
    spec: str, tests: dict[str, RegisteredFile]
) -> Iterator[tuple[RegisteredFile, str | None, str | None]]:
    written, _, selector = spec.partition("::")
    path = written.removeprefix("./").removeprefix("test/").removeprefix("registered/")
    if written.endswith("/"):
        matches = [name for name in tests if name.startswith(path)]
        if not matches:
            groups = {folder.as_posix() for name in tests for folder in Path(name).parents[:-1]}
            raise InputError(
                Problem(f"there is no group `{written[:-1]}`", fix=suggest(path, groups))
            )
    elif glob.has_magic(path):
        matches = [
            n for n in tests if fnmatch.fnmatchcase(n if "/" in path else Path(n).name, path)
        ]
    else:
        matches = [n for n in tests if f"/{n}".endswith((f"/{path}", f"/{path}.py"))]
        matches = [path] if path in tests else matches
    is_several = written.endswith("/") or glob.has_magic(path)
    if not matches:
        fix = suggest(Path(path).name, {Path(name).name for name in tests})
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
    found = test.classes[case]
    methods = found.methods + [name for base in found.bases for name in _MIXIN_TESTS.get(base, ())]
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
            deadline=f"{runner.limit_minutes - _SETUP_MINUTES}m",
            command=["python3", file, *tests],
        )
