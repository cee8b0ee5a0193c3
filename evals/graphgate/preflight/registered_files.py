"""Reads registered test files without importing them, as they may come from a pull request."""

import ast
import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from graphgate.errors import InputError, Place, Problem
from graphgate.suite.load import find_suite

CPU_RUNNER = "cpu"
_MARKERS = ("register_cuda_ci", "register_cpu_ci")


@dataclass
class CaseClass:
    """A test class, with what it inherits within its file."""

    bases: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    suite: str | None = None
    variant: str | None = None


@dataclass
class RegisteredFile:
    path: Path
    runner: str = CPU_RUNNER  # the marker's `runner_config`
    seconds: float = 0
    classes: dict[str, CaseClass] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    def suites(self) -> set[Path]:
        """The suite files that its classes name."""
        found = set()
        for case in self.classes.values():
            with contextlib.suppress(InputError):
                found |= {suite_of(case.suite, self.path)} if case.suite else set()
        return found


def suite_of(name: str, test_file: Path) -> Path:
    """A test class's `suite`: a name, or a path relative to its file."""
    return find_suite(name, test_file, Place(test_file))


def under(root: Path, *, only_ours: bool = False) -> list[RegisteredFile]:
    """Every `test_*.py` below a folder. A link that leads out of it is no registered test.

    `only_ours` is for SGLang's own folder, where a thousand others lie beside them.
    """
    found = []
    for path in sorted(root.rglob("test_*.py")):
        is_inside = path.is_file() and path.resolve().is_relative_to(root.resolve())
        if is_inside and not (only_ours and b"graphgate" not in path.read_bytes()):
            found.append(read(path))
    return found


def read(path: Path) -> RegisteredFile:
    found = RegisteredFile(path)
    try:
        module = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError) as error:
        place = Place(path, getattr(error, "lineno", None))
        found.problems.append(Problem(f"does not import: {getattr(error, 'msg', error)}", place))
        return found
    known: dict[str, CaseClass] = {}
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            known[node.name] = _case_class(node, known)
    found.classes = {
        name: case
        for name, case in known.items()
        if any(base.endswith("TestCase") for base in case.bases) and not name.startswith("_")
    }
    if not (arguments := _registration(module)):
        fix = "call register_cuda_ci or register_cpu_ci, with a literal est_time"
        found.problems.append(Problem("is not registered", Place(path, 1), fix))
    elif not any(isinstance(n, ast.If) and "__main__" in ast.dump(n.test) for n in module.body):
        message = "has no `__main__` block, so running it would pass without testing"
        found.problems.append(
            Problem(message, Place(path, 1), "call unittest.main(testRunner=Runner) in one")
        )
    found.seconds = arguments.get("est_time", 0)
    found.runner = str(arguments.get("runner_config", CPU_RUNNER))
    return found


def _registration(module: ast.Module) -> dict[str, Any]:
    calls = (n.value for n in module.body if isinstance(n, ast.Expr))
    for call in calls:
        if isinstance(call, ast.Call) and ast.unparse(call.func) in _MARKERS:
            nodes = dict(zip(["est_time"], call.args, strict=False))
            nodes |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
            values = {k: node.value for k, node in nodes.items() if isinstance(node, ast.Constant)}
            if isinstance(values.get("est_time"), int | float):
                return values
    return {}


def _case_class(node: ast.ClassDef, known: dict[str, CaseClass]) -> CaseClass:
    case = CaseClass(bases=[ast.unparse(base).rpartition(".")[2] for base in node.bases])
    for parent in [known[base] for base in reversed(case.bases) if base in known]:
        case.bases += parent.bases
        case.methods += parent.methods
        case.suite, case.variant = parent.suite or case.suite, parent.variant or case.variant
    for item in node.body:
        match item:
            case ast.FunctionDef(name=name) if name.startswith("test"):
                case.methods.append(name)
            case ast.Assign(
                targets=[ast.Name(id="suite" | "variant" as key)],
                value=ast.Constant(value=str(text)),
            ):
                setattr(case, key, text)
    return case
