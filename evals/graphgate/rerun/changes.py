"""Works out which registered tests a set of changed files affects."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from graphgate.common.git import Repository, working_top
from graphgate.errors import InputError, Problem
from graphgate.model import presets
from graphgate.preflight.registered_files import CPU_RUNNER, CaseClass, RegisteredFile
from graphgate.preflight.runners import RunnerSpec
from graphgate.reports.phrases import some
from graphgate.rerun.job_record import Job
from graphgate.rerun.picks import Picks
from graphgate.suite.load import Suite
from graphgate.twins.choice import suite_reach
from graphgate.twins.twin import Twin

# A path in SGLang's source, other than a document's.
_ENGINE = re.compile(r"/(python/sglang|sgl-kernel|rust)/.*(?<!\.md)(?<!\.rst)$")
_MOST_FILES = 3  # that a sentence names


def merge_base(base: str) -> tuple[Repository, str]:
    """Return the repository around the working folder, and the commit where it left `base`."""
    repository = Repository.around(Path.cwd())
    start = repository and repository.attempt("merge-base", "--end-of-options", base, "HEAD")
    if not (repository and start):
        fix = "name the branch with --base, or the files with --changed-file"
        raise InputError(Problem(f"git can't tell where this branch left `{base}`", fix=fix))
    return repository, start


def from_git(base: str) -> list[Path]:
    """List the files that differ from the merge base, committed or not. A rename counts twice."""
    repository, start = merge_base(base)
    listed = repository.read("diff-tree", "-r", "--name-only", "--no-renames", "-z", start, "HEAD")
    names = listed.split("\0") + repository.edited()
    return [repository.top / name for name in names if name]


def of_the_engine(changed: Iterable[Path]) -> list[str]:
    """Return the files that are SGLang's own source, each as a path from its checkout's root."""
    top = f"{working_top().as_posix()}/"  # a folder above it may have any name
    sources = []
    for path in changed:
        match = _ENGINE.search("/" + path.absolute().as_posix().removeprefix(top))
        if match:
            sources.append(match[0].lstrip("/"))
    return sources


def nothing_selected(changed: Iterable[Path]) -> str:
    """Explain why these changed files selected no test."""
    sources = of_the_engine(changed)
    if not sources:
        return "no registered test depends on the changed files"
    advice = f"Name a test, or add a runner `{CPU_RUNNER}` for the twins to ci/runners.yaml"
    listed = some(sources, most=_MOST_FILES)
    return f"the engine changed, but no suite guards {listed}, or has a twin that runs it. {advice}"


def left_out(changed: Iterable[Path], jobs: list[Job]) -> str | None:
    """Name the changed files of SGLang that no GPU job is selected for, if there are any."""
    tested = set()
    for job in jobs:
        if job.gpus:
            tested.update(job.sources)
    others = [source for source in of_the_engine(changed) if source not in tested]
    if not others:
        return None
    why = "no GPU suite guards them or has a twin that runs them"
    return f"These changed files select no GPU test, as {why}: {_listed(others)}."


def _listed(sources: list[str]) -> str:
    return some([source.removeprefix("python/sglang/") for source in sources], most=_MOST_FILES)


def pick_affected(
    picks: Picks,
    tests: list[RegisteredFile],
    paths: set[Path],
    root: Path,
    runners: dict[str, RunnerSpec],
) -> None:
    """Pick the tests that these paths affect, and the CPU tests that go before those."""
    sources = of_the_engine(sorted(paths))
    run_by_twins = _run_by_twins(tests, sources, runners)
    paired: dict[Path, str | None] = {}  # each with the first variant that names it
    for test in tests:
        dependency = _changed_dependency(test, paths, root)
        for case in test.parts():
            run = run_by_twins.get(case, [])
            guarded = _guarded(case, sources)
            if dependency:
                why = f"it depends on {os.path.relpath(dependency, root.resolve())}"
            elif run:
                why = f"its twin runs {_listed(run)}"
            elif guarded:
                why = f"it guards {_listed(guarded)}"
            else:
                continue
            picks.add([case], why)
            picks[case].sources = sorted({*run, *guarded})
            for path in case.paired_regressions():
                paired.setdefault(path, case.variant)
    for test in tests:
        variant = paired.get(test.path.resolve())
        if variant:
            picks.add(test.parts(), f"it goes before {variant}")


def _run_by_twins(
    tests: list[RegisteredFile], sources: list[str], runners: dict[str, RunnerSpec]
) -> dict[CaseClass, list[str]]:
    """Return, for each class that needs GPUs, those of these files that its twin runs."""
    by_suite: dict[Path, dict[str, list[str]]] = {}
    by_class = {}
    for test in tests:
        runner = runners.get(test.runner)
        if not (sources and runner and runner.gpus):
            continue
        for case in test.classes.values():
            suite = case.loaded_suite
            if not (suite and case.variant):
                continue
            if suite.path not in by_suite:
                by_suite[suite.path] = suite_reach.sources_run(suite, sources)
            by_class[case] = by_suite[suite.path].get(case.variant, [])
    return by_class


def _guarded(case: CaseClass, sources: list[str]) -> list[str]:
    """Return the files of SGLang among these that this class's variant guards."""
    suite = case.loaded_suite
    if not (suite and case.variant in suite.variants):
        return []
    return [source for source in sources if suite.variants[case.variant].guards_any([source])]


def _changed_dependency(test: RegisteredFile, changed: set[Path], root: Path) -> Path | None:
    """Return a changed file that a test depends on, if there is one.

    It depends on itself, the helpers beside it, its suite and what that reads, and graphgate.
    """
    if test.path.resolve() in changed:
        return test.path.resolve()
    folder = test.path.parent.resolve()
    dependencies = []
    for path in changed:
        is_helper = path.suffix == ".py" and not path.name.startswith("test_")
        if is_helper and path.parent == folder:
            dependencies.append(path)
    for case in test.classes.values():
        if case.suite:
            dependencies += _needed_by_suite(case, changed, root)
    return min(dependencies, default=None)


def _needed_by_suite(case: CaseClass, changed: set[Path], root: Path) -> list[Path]:
    """Return the changed files that the class's suite reads, or whose code runs it."""
    if not case.loaded_suite:
        # The change broke it, or took it away. Running the test is how its author finds out.
        return [path for path in changed if path.suffix in (".yaml", ".yml")]
    suite = case.loaded_suite.of(case.variant or "")
    spec = suite.spec
    # The preset is matched by name too, as a deleted one is not among the files that are read.
    preset = presets.file_name(spec.preset if isinstance(spec.preset, str) else spec.model)
    packages = {"graphgate"}
    if Twin.named(spec.model) or "graphgate_cpu" in (spec.server.command or ()):
        packages.add("graphgate_cpu")
    folders = {root.resolve() / "evals" / package for package in packages}

    needed = list(changed & _files_read_by(suite))
    for path in changed:
        if preset in (path.stem, path.name) or folders.intersection(path.parents):
            needed.append(path)
    return needed


def _files_read_by(suite: Suite) -> set[Path]:
    """Return the resolved paths of a suite's own files, its data, its reference and its preset."""
    spec = suite.spec
    paths = {place.file for place in suite.document.places.values()}
    for name, eval_spec in spec.evals.items():
        if eval_spec.data:
            paths.add(suite.path_of(eval_spec.data, "evals", name, "data"))
    if spec.reference:
        paths.add(suite.path_of(spec.reference, "reference"))
    with contextlib.suppress(InputError):
        paths.update(presets.preset_of(suite).files)
    return {path.resolve() for path in paths}
