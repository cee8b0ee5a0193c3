"""Reads registered test files without importing them, as they may come from a pull request."""

import ast
import contextlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from graphgate.common import project
from graphgate.errors import InputError, Place, Problem
from graphgate.suite.load import Suite, find_suite, read_suite

CPU_RUNNER = "cpu"
_MARKERS = ("register_cuda_ci", "register_cpu_ci")
_VARIANT_TESTS = ["test_features", "test_probes", "test_other_checks", "test_zz_memory"]
_MIXIN_TESTS = {
    "VariantMixin": _VARIANT_TESTS,
    "GSM8KMixin": [*_VARIANT_TESTS, "test_gsm8k"],
    "MMMUProMixin": [*_VARIANT_TESTS, "test_mmmu_pro"],
    "AccuracyMixin": [*_VARIANT_TESTS, "test_gsm8k", "test_mmmu_pro"],
}


@dataclass(eq=False)
class CaseClass:
    """A test class, with what it inherits. One with no name stands for its whole file."""

    file: Path
    name: str = ""
    bases: list[str] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)
    suite: str | None = None
    variant: str | None = None

    @cached_property
    def suite_file(self) -> Path | None:
        with contextlib.suppress(InputError):
            return suite_of(self.suite, self.file) if self.suite else None
        return None

    @cached_property
    def loaded_suite(self) -> Suite | None:
        with contextlib.suppress(InputError):
            return read_suite(self.suite_file)[0] if self.suite_file else None
        return None

    def paired_regressions(self) -> list[Path]:
        """The CPU tests that go before its variant: the regressions and the first stage."""
        suite = self.loaded_suite
        if not (suite and self.variant in suite.variants):
            return []
        variant = suite.variants[self.variant]
        names = (*variant.regressions, *variant.first_stage)
        paths = (project.registered_file(name, suite.path) for name in names)
        return [path.resolve() for path in paths if path]


@dataclass
class RegisteredFile:
    path: Path
    runner: str = CPU_RUNNER  # the marker's `runner_config`
    seconds: float = 0
    classes: dict[str, CaseClass] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    @cached_property
    def whole(self) -> CaseClass:
        return CaseClass(self.path)

    def parts(self) -> list[CaseClass]:
        """What runs all of it: each class with its server, or the whole file if it needs none."""
        cases = list(self.classes.values())
        return cases if any(case.variant for case in cases) else [self.whole]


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
            known[node.name] = _case_class(path, node, known)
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
        fix = "call unittest.main(testRunner=Runner) in one"
        found.problems.append(Problem(message, Place(path, 1), fix))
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


def _case_class(path: Path, node: ast.ClassDef, known: dict[str, CaseClass]) -> CaseClass:
    bases = [ast.unparse(base).rpartition(".")[2] for base in node.bases]
    case = CaseClass(path, node.name, bases)
    for base in bases:
        case.methods += _MIXIN_TESTS.get(base, [])
    for parent in [known[base] for base in reversed(bases) if base in known]:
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
