"""Which registered tests a set of changed files bears on."""

import contextlib
import subprocess
from pathlib import Path

from graphgate import project
from graphgate.errors import InputError, Problem
from graphgate.model import presets
from graphgate.preflight.registered_files import CaseClass, RegisteredFile, suite_of
from graphgate.suite.load import Suite, read_suite


def from_git(base: str) -> list[Path]:
    """What differs from where this branch left `base`, committed or not. A rename counts twice."""

    def git(*args: str) -> str:
        done = subprocess.run(["git", *args], capture_output=True, text=True)
        if done.returncode:
            fix = "name the branch with --base, or the files with --changed-file"
            raise InputError(Problem(f"git can't list the changes: {done.stderr.strip()}", fix=fix))
        return done.stdout

    top = Path(git("rev-parse", "--show-toplevel").rstrip("\n"))
    start = git("merge-base", "--end-of-options", base, "HEAD").strip()
    names = git("diff", "--name-only", "--no-renames", "-z", start, "--")
    names += git("ls-files", "--others", "--exclude-standard", "--full-name", "-z", str(top))
    return [top / name for name in names.split("\0") if name]


def suite_of_case(case: CaseClass, test: RegisteredFile) -> Suite | None:
    with contextlib.suppress(InputError):
        return read_suite(suite_of(case.suite, test.path))[0] if case.suite else None
    return None


def paired_regressions(case: CaseClass, test: RegisteredFile) -> list[Path]:
    """The CPU tests that go before this class's variant: its regressions and its first stage."""
    if not ((suite := suite_of_case(case, test)) and case.variant in suite.variants):
        return []
    variant = suite.variants[case.variant]
    names = (*variant.regressions, *variant.first_stage)
    found = (project.registered_file(name, suite.path) for name in names)
    return [path.resolve() for path in found if path]


def is_affected(test: RegisteredFile, changed: set[Path], root: Path) -> bool:
    """By a change to itself, a helper beside it, its suite and what that reads, or graphgate."""
    if test.path.resolve() in changed:
        return True
    for path in changed:
        is_helper = path.suffix == ".py" and not path.name.startswith("test_")
        if is_helper and path.parent == test.path.parent.resolve():
            return True
    return any(
        _suite_is_affected(case, test, changed, root)
        for case in test.classes.values()
        if case.suite
    )


def _suite_is_affected(
    case: CaseClass, test: RegisteredFile, changed: set[Path], root: Path
) -> bool:
    if not (suite := suite_of_case(case, test)):
        # The change broke it, or took it away. Running the test is how its author finds out.
        return any(path.suffix in (".yaml", ".yml") for path in changed)
    spec = suite.spec
    inputs = {place.file for place in suite.document.places.values()}
    inputs |= {suite.path_of(e.data, "evals", n, "data") for n, e in spec.evals.items() if e.data}
    inputs |= {suite.path_of(spec.reference, "reference")} if spec.reference else set()
    with contextlib.suppress(InputError):
        inputs |= set(presets.preset_of(suite).files)
    if changed & {path.resolve() for path in inputs}:
        return True
    preset = presets.file_name(spec.preset if isinstance(spec.preset, str) else spec.model)
    packages = [
        "graphgate",
        *(word for word in spec.server.command or () if word == "graphgate_cpu"),
    ]
    return any(
        preset in (path.stem, path.name)  # by name too, as a deleted preset is in no list
        or any(path.is_relative_to(root.resolve() / "evals" / package) for package in packages)
        for path in changed
    )
