"""Do the registered tests import, and hold a test? Do the CPU regressions exist?"""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import PIPE, Popen

from graphgate.common import project
from graphgate.common.children import end_with_parent
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.plan import Plan
from graphgate.preflight import registered_files, runners
from graphgate.preflight.registered_files import RegisteredFile


@contextlib.contextmanager
def checking(plan: Plan, problems: list[Problem], *, every_file: bool) -> Iterator[None]:
    """`run` checks the files that concern its suite, and `check` all of the project's.

    Another process imports them while the caller's block runs.
    """
    suite = plan.suite
    root = project.roots(suite.path)[0] / "registered"
    is_sglangs = (root / "../../python/sglang").is_dir()
    tests = registered_files.under(root, only_ours=is_sglangs)
    if every_file and tests:
        _check_runners(plan, tests, root.parent, problems, is_sglangs)
    paths = []
    for test in tests:
        if every_file or any(case.suite_file == suite.path for case in test.classes.values()):
            paths.append(test.path)
    for variant in plan.variants.values():
        for key in ("regressions", "first_stage"):
            for name in getattr(variant, key):
                if found := project.registered_file(name, suite.path):
                    paths.append(found)
                else:
                    fix = suggest(name, [str(test.path.relative_to(root)) for test in tests])
                    message = f"there is no regression file {name}"
                    problems.append(Problem(message, variant.places[key], fix))
    problems += [p for test in tests if test.path in paths for p in test.problems]
    if not paths:
        yield
        return
    command = [sys.executable, "-P", "-m", "graphgate.launch.unittests", "import"]
    command += dict.fromkeys(map(str, paths))
    with Popen(command, stdout=PIPE, stderr=PIPE, text=True, preexec_fn=end_with_parent) as worker:
        yield
        output, errors = worker.communicate()
    if worker.returncode:
        cause = (errors.strip().splitlines() or [f"exit code {worker.returncode}"])[-1]
        problems.append(Problem(f"importing the registered tests crashed: {cause}", Place(root)))
        return
    for file, line, message, fix in json.loads(output.splitlines()[-1]):
        problems.append(Problem(message, Place(Path(file), line), fix))


def _check_runners(
    plan: Plan, tests: list[RegisteredFile], root: Path, problems: list[Problem], is_sglangs: bool
) -> None:
    if is_sglangs:
        plan.unchecked.append("the runners of the tests in SGLang's own folder")
        return
    try:
        table = runners.read_runners(root)
    except InputError as error:
        problems += error.problems
        return
    problems += [runners.unknown_runner(test, table) for test in tests if test.runner not in table]
