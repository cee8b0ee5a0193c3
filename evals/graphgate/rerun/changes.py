"""Which registered tests a set of changed files affects."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from graphgate.common.git import Repository
from graphgate.errors import InputError, Problem
from graphgate.model import presets
from graphgate.preflight.registered_files import CPU_RUNNER, CaseClass, RegisteredFile
from graphgate.twins.twin import Twin

_ENGINE = re.compile(r"/(python/sglang|sgl-kernel|rust)/.*(?<!\.md)(?<!\.rst)$")


def merge_base(base: str) -> tuple[Repository, str]:
    """Where this branch left `base`."""
    repository = Repository.around(Path.cwd())
    start = repository and repository.attempt("merge-base", "--end-of-options", base, "HEAD")
    if not (repository and start):
        fix = "name the branch with --base, or the files with --changed-file"
        raise InputError(Problem(f"git can't tell where this branch left `{base}`", fix=fix))
    return repository, start


def from_git(base: str) -> list[Path]:
    """What differs from the merge base, committed or not. A rename counts twice."""
    repository, start = merge_base(base)
    names = repository.read("diff-tree", "-r", "--name-only", "--no-renames", "-z", start, "HEAD")
    return [repository.top / name for name in [*names.split("\0"), *repository.edited()] if name]


def of_the_engine(changed: Iterable[Path]) -> list[str]:
    """Those that are SGLang's own source, each from the root of its checkout."""
    found = (_ENGINE.search(path.absolute().as_posix()) for path in changed)
    return [match[0].lstrip("/") for match in found if match]


def nothing_selected(changed: Iterable[Path]) -> str:
    if not (sources := of_the_engine(changed)):
        return "no registered test depends on the changed files"
    more = f" and {len(sources) - 1} more of SGLang's files" if sources[1:] else ""
    advice = f"Name a test, or add a runner `{CPU_RUNNER}` for the twins to ci/runners.yaml"
    return f"the engine changed, but no suite guards {sources[0]}{more}. {advice}"


def is_guarding(case: CaseClass, sources: list[str]) -> bool:
    """Whether this class's variant names one of these files of SGLang."""
    suite = case.loaded_suite
    variant = suite.variants.get(case.variant or "") if suite else None
    return bool(variant and variant.guards_any(sources))


def is_affected(test: RegisteredFile, changed: set[Path], root: Path) -> bool:
    """By a change to itself, a helper beside it, its suite and what that reads, or graphgate."""
    if test.path.resolve() in changed:
        return True
    for path in changed:
        is_helper = path.suffix == ".py" and not path.name.startswith("test_")
        if is_helper and path.parent == test.path.parent.resolve():
            return True
    cases = test.classes.values()
    return any(_suite_is_affected(case, changed, root) for case in cases if case.suite)


def _suite_is_affected(case: CaseClass, changed: set[Path], root: Path) -> bool:
    if not case.loaded_suite:
        # The change broke it, or took it away. Running the test is how its author finds out.
        return any(path.suffix in (".yaml", ".yml") for path in changed)
    suite = case.loaded_suite.of(case.variant or "")
    spec = suite.spec
    inputs = {place.file for place in suite.document.places.values()}
    inputs |= {suite.path_of(e.data, "evals", n, "data") for n, e in spec.evals.items() if e.data}
    inputs |= {suite.path_of(spec.reference, "reference")} if spec.reference else set()
    with contextlib.suppress(InputError):
        inputs |= set(presets.preset_of(suite).files)
    if changed & {path.resolve() for path in inputs}:
        return True
    preset = presets.file_name(spec.preset if isinstance(spec.preset, str) else spec.model)
    if any(preset in (path.stem, path.name) for path in changed):
        return True  # by name too, as a deleted preset is in no list
    packages = {"graphgate"}
    if Twin.named(spec.model) or "graphgate_cpu" in (spec.server.command or ()):
        packages.add("graphgate_cpu")
    folders = {root.resolve() / "evals" / package for package in packages}
    return any(folders.intersection(path.parents) for path in changed)
