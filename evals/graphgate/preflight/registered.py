"""Checks that the registered tests import and hold a test, and that the CPU regressions exist."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE, Popen

from graphgate.common import project
from graphgate.common.children import end_with_parent
from graphgate.engine import logs
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.plan.outline import Outline
from graphgate.preflight import registered_files, runners
from graphgate.preflight.registered_files import RegisteredFile
from graphgate.preflight.remarks import Remarks


@contextlib.contextmanager
def checking(outline: Outline, remarks: Remarks, *, every_file: bool) -> Iterator[None]:
    """Check the registered files that concern the suite, or every one of the project's.

    Another process imports them while the caller's block runs.
    """
    project_root = project.roots(outline.suite.path)[0]
    if project_root == project.SHIPPED and not outline.suite.path.is_relative_to(project_root):
        every_file = False  # the user has no project, and graphgate's own tests are not theirs
    root = project_root / "registered"
    is_in_sglang = (root / "../../python/sglang").is_dir()
    tests = registered_files.under(root, only_ours=is_in_sglang)
    if every_file and tests:
        if is_in_sglang:
            remarks.unchecked.append("the runners of the tests in SGLang's own folder")
        else:
            _check_runners(tests, project_root, outline.suite.path, remarks)
    paths = []
    for test in tests:
        if every_file or _runs_suite(test, outline.suite.path):
            paths.append(test.path)
    paths += _regression_files(outline, tests, root, remarks)
    for test in tests:
        if test.path in paths:
            remarks.problems += test.problems
    if not paths:
        yield
        return
    command = [sys.executable, "-P", "-m", "graphgate.launch.unittests", "import"]
    command += dict.fromkeys(map(str, paths))
    with Popen(command, stdout=PIPE, stderr=PIPE, text=True, preexec_fn=end_with_parent) as worker:
        yield
        output, errors = worker.communicate()
    if worker.returncode:
        ending = f"exited with code {worker.returncode}"
        cause = logs.why_it_ended(errors.strip().splitlines(), ending)
        message = f"importing the registered tests crashed: {cause}"
        remarks.problems.append(Problem(message, Place(root)))
        return
    for file, line, message, fix in json.loads(output.splitlines()[-1]):
        remarks.problems.append(Problem(message, Place(Path(file), line), fix))


def _runs_suite(test: RegisteredFile, suite_file: Path) -> bool:
    return any(case.suite_file == suite_file for case in test.classes.values())


def _regression_files(
    outline: Outline, tests: list[RegisteredFile], root: Path, remarks: Remarks
) -> list[Path]:
    """Find the files that the variants name as regressions or as a first stage."""
    known = [str(test.path.relative_to(root)) for test in tests]
    paths = []
    for variant in outline.variants.values():
        named = {"regressions": variant.regressions, "first_stage": variant.first_stage}
        for key, names in named.items():
            for name in names:
                path = project.registered_file(name, outline.suite.path)
                if path:
                    paths.append(path)
                    continue
                message = f"there is no regression file {name}"
                remarks.problems.append(Problem(message, variant.places[key], suggest(name, known)))
    return paths


def _check_runners(
    tests: list[RegisteredFile], project_root: Path, suite_file: Path, remarks: Remarks
) -> None:
    """Refuse a test that asks for a runner which is not in the project's table.

    `init --ci` copies all shipped tests, and few projects have the runners for all of them. So
    such a test is held to the table only when its own suite is checked.
    """
    try:
        table = runners.read_runners(project_root)
    except InputError as error:
        remarks.problems += error.problems
        return
    for test in tests:
        is_shipped = (project.SHIPPED / test.path.relative_to(project_root)).is_file()
        if is_shipped and not _runs_suite(test, suite_file):
            continue
        if test.runner not in table:
            remarks.problems.append(runners.unknown_runner(test, table))
