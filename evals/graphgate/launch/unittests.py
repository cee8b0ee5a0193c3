"""Imports or runs registered files, in a process of its own. Its last line of output is JSON."""

import importlib.util
import json
import sys
import traceback
import unittest
from pathlib import Path
from types import ModuleType


def _import(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if not (spec and spec.loader):
        raise ImportError("not a Python file")
    sys.path.insert(0, str(path.parent))  # as `python3 FILE` does
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_problems(path: Path) -> list[tuple[str, int | None, str, str]]:
    try:
        module = _import(path)
    except SyntaxError as error:
        return [(str(path), error.lineno, f"does not import: {error.msg}", "")]
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        message = f"does not import: {type(error).__name__}: {error}"
        return [(str(path), frames[-1].lineno if frames else None, message, "repair that line")]
    if not unittest.defaultTestLoader.loadTestsFromModule(module).countTestCases():
        return [(str(path), 1, "holds no test", "add a class that derives from unittest.TestCase")]
    found: list[tuple[str, int | None, str, str]] = []
    for name, case in vars(module).items():
        if isinstance(case, type) and issubclass(case, unittest.TestCase):
            for problem in getattr(case, "problems", list)():  # the mixins have this method
                found.append((str(path), None, f"{name}: {problem.message}", problem.fix or ""))
    return found


def _run(path: Path) -> dict[str, object]:
    result = unittest.TestResult()
    unittest.defaultTestLoader.loadTestsFromModule(_import(path)).run(result)

    def brief(test: unittest.TestCase, trace: str) -> str:
        lines = trace.rpartition("Traceback")[2].splitlines()[1:]
        cause = next((line for line in lines if not line.startswith(" ")), trace)
        return f"{test.id().removeprefix(path.stem + '.')}: {cause[:300]}"

    errors = [brief(*entry) for entry in result.errors]
    errors += [f"{test.id()} was skipped: {why}" for test, why in result.skipped]
    failed = [brief(*entry) for entry in result.failures]
    passed = max(0, result.testsRun - len(errors) - len(failed))
    return {"passed": passed, "failed": failed, "errors": errors}


if __name__ == "__main__":
    action, *paths = sys.argv[1:]
    answer: object
    if action == "run":
        answer = _run(Path(paths[0]))
    else:
        answer = [problem for path in paths for problem in _import_problems(Path(path))]
    print(f"\n{json.dumps(answer)}")
