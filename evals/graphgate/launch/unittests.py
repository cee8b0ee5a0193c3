"""Imports or runs registered files, in a process of its own.

import FILE...        the last line of output lists their problems, as JSON
run FILE              runs all its tests; the last line of output is a RegressionRun
main FILE [TEST...]   as `python3 FILE [TEST...]`, with a RegressionRun in $GRAPHGATE_TEST_RECORD
"""

import importlib.util
import json
import os
import runpy
import sys
import traceback
import unittest
from pathlib import Path
from types import ModuleType
from typing import Any

from graphgate.common import files

RECORD = "GRAPHGATE_TEST_RECORD"
_pytest_reports: list[Any] = []
_ImportProblem = tuple[str, int | None, str, str]  # the file, the line, the message and the fix


def _import(path: Path) -> ModuleType:
    """Import a file as a module that is named after it."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not (spec and spec.loader):
        raise ImportError("not a Python file")
    sys.path.insert(0, str(path.parent))  # as `python3 FILE` does
    module = importlib.util.module_from_spec(spec)
    sys.modules[path.stem] = module
    spec.loader.exec_module(module)
    return module


def _import_problems(path: Path) -> list[_ImportProblem]:
    """Import a test file, and return what is wrong with it or with its test classes."""
    try:
        module = _import(path)
    except SyntaxError as error:
        return [(str(path), error.lineno, f"does not import: {error.msg}", "")]
    except (Exception, SystemExit) as error:
        line = _last_line_in(path, error)
        message = f"does not import: {type(error).__name__}: {error}"
        return [(str(path), line, message, "repair that line")]
    if not unittest.defaultTestLoader.loadTestsFromModule(module).countTestCases():
        return [(str(path), 1, "holds no test", "add a class that derives from unittest.TestCase")]
    problems: list[_ImportProblem] = []
    for name, case in vars(module).items():
        if isinstance(case, type) and issubclass(case, unittest.TestCase):
            for problem in getattr(case, "problems", list)():  # the mixins have this method
                problems.append((str(path), None, f"{name}: {problem.message}", problem.fix or ""))
    return problems


def _last_line_in(path: Path, error: BaseException) -> int | None:
    """Return the innermost line of this file in an error's traceback, or None if it has none."""
    line = None
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename == str(path):
            line = frame.lineno
    return line


def _run(path: Path) -> dict[str, object]:
    """Run a file's tests, and return the fields of a RegressionRun. A skip counts as an error."""
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(_import(path)).run(result)

    def brief(test: unittest.TestCase, trace: str) -> str:
        return f"{test.id().removeprefix(path.stem + '.')}: {_cause(trace)[:300]}"

    errors = [brief(test, trace) for test, trace in result.errors]
    for test, why in result.skipped:
        errors.append(f"{test.id()} was skipped: {why}")
    failed = [brief(test, trace) for test, trace in result.failures]
    passed = max(0, result.testsRun - len(errors) - len(failed))
    return {"passed": passed, "failed": failed, "errors": errors}


def _cause(trace: str) -> str:
    """Return the line that names the last exception in a traceback, or else the whole of it."""
    last_traceback = trace.rpartition("Traceback")[2]
    for line in last_traceback.splitlines()[1:]:
        if not line.startswith(" "):
            return line
    return trace


def _record(passed: int, failed: list[str]) -> None:
    """Write the count of passes and the failed tests' names to the file that RECORD names.

    It holds only names, as the bot posts them, and a failure's message could hold a secret.
    """
    run = json.dumps({"passed": passed, "failed": failed}, ensure_ascii=False)
    files.write_atomic(Path(os.environ[RECORD]), run)


class _RecordingResult(unittest.TextTestResult):
    """Counts the passes itself: `testsRun` can't tell them from a class's or a subtest's skips."""

    _passed = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self._passed += 1

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        super().addSubTest(test, subtest, err)
        if err is None:
            self._passed += 1

    def stopTestRun(self) -> None:
        failed = [test for test, _ in self.failures + self.errors] + self.unexpectedSuccesses
        _record(self._passed, [test.id().removeprefix("__main__.") for test in failed])


def pytest_runtest_logreport(report: Any) -> None:
    _pytest_reports.append(report)


def pytest_sessionfinish() -> None:
    """Write the record of a pytest run, in which this module is a plugin."""
    passed = [report for report in _pytest_reports if report.passed and report.when == "call"]
    _record(len(passed), [report.nodeid for report in _pytest_reports if report.failed])


def _run_as_script(path: Path, tests: list[str]) -> None:
    """Run a file as `python3 FILE TEST...` would, and record how its tests went.

    Its `__main__` block may call unittest or pytest, so both are set to write the record.
    """
    unittest.TextTestRunner.resultclass = _RecordingResult  # type: ignore[assignment]
    unittest.TextTestResult = _RecordingResult  # type: ignore[assignment,misc]
    plugins = ["graphgate.launch.unittests"]
    if os.environ.get("PYTEST_PLUGINS"):
        plugins.insert(0, os.environ["PYTEST_PLUGINS"])
    os.environ["PYTEST_PLUGINS"] = ",".join(plugins)
    sys.argv[1:] = tests
    sys.path.insert(0, str(path.resolve().parent))
    runpy.run_path(str(path.absolute()), run_name="__main__")


if __name__ == "__main__":
    action, *words = sys.argv[1:]
    if action == "main":
        _run_as_script(Path(words[0]), words[1:])
    elif action == "run":
        print(f"\n{json.dumps(_run(Path(words[0])))}")
    else:
        problems = []
        for path in words:
            problems += _import_problems(Path(path))
        print(f"\n{json.dumps(problems)}")
