"""Works out which registered tests a set of changed files affects."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from graphgate.common.git import Repository, working_top
from graphgate.errors import InputError, Problem
from graphgate.model import presets
from graphgate.preflight.registered_files import CPU_RUNNER, CaseClass, RegisteredFile
from graphgate.suite.load import Suite
from graphgate.twins.twin import Twin

# A path in SGLang's source, other than a document's.
_ENGINE = re.compile(r"/(python/sglang|sgl-kernel|rust)/.*(?<!\.md)(?<!\.rst)$")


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
    more = ""
    if len(sources) > 1:
        more = f" and {len(sources) - 1} more of SGLang's files"
    advice = f"Name a test, or add a runner `{CPU_RUNNER}` for the twins to ci/runners.yaml"
    return f"the engine changed, but no suite guards {sources[0]}{more}. {advice}"


def is_guarding(case: CaseClass, sources: list[str]) -> bool:
    """Say whether this class's variant guards one of these files of SGLang."""
    suite = case.loaded_suite
    if not suite:
        return False
    variant = suite.variants.get(case.variant or "")
    return bool(variant and variant.guards_any(sources))


def is_affected(test: RegisteredFile, changed: set[Path], root: Path) -> bool:
    """Say whether a test depends on a changed file.

    It depends on itself, the helpers beside it, its suite and what that reads, and graphgate.
    """
    if test.path.resolve() in changed:
        return True
    for path in changed:
        is_helper = path.suffix == ".py" and not path.name.startswith("test_")
        if is_helper and path.parent == test.path.parent.resolve():
            return True
    cases = test.classes.values()
    return any(_suite_is_affected(case, changed, root) for case in cases if case.suite)


def _suite_is_affected(case: CaseClass, changed: set[Path], root: Path) -> bool:
    """Say whether the change touches a file that the class's suite reads, or code that runs it."""
    if not case.loaded_suite:
        # The change broke it, or took it away. Running the test is how its author finds out.
        return any(path.suffix in (".yaml", ".yml") for path in changed)
    suite = case.loaded_suite.of(case.variant or "")
    if changed & _files_read_by(suite):
        return True

    # The preset is matched by name too, as a deleted one is not among those files.
    spec = suite.spec
    preset = presets.file_name(spec.preset if isinstance(spec.preset, str) else spec.model)
    if any(preset in (path.stem, path.name) for path in changed):
        return True

    packages = {"graphgate"}
    if Twin.named(spec.model) or "graphgate_cpu" in (spec.server.command or ()):
        packages.add("graphgate_cpu")
    folders = {root.resolve() / "evals" / package for package in packages}
    return any(folders.intersection(path.parents) for path in changed)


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
