"""Reads registered test files without importing them, as they may come from a pull request."""

import ast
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
        """The file of the suite that it names, if there is one."""
        if not self.suite:
            return None
        try:
            return suite_of(self.suite, self.file)
        except InputError:
            return None

    @cached_property
    def loaded_suite(self) -> Suite | None:
        """The suite that it names, as far as that can be read."""
        if not self.suite_file:
            return None
        try:
            suite, _ = read_suite(self.suite_file)
        except InputError:
            return None
        return suite

    def paired_regressions(self) -> list[Path]:
        """Find the CPU tests that go before its variant: the regressions and the first stage."""
        suite = self.loaded_suite
        if not (suite and self.variant in suite.variants):
            return []
        variant = suite.variants[self.variant]
        paths = []
        for name in (*variant.regressions, *variant.first_stage):
            path = project.registered_file(name, suite.path)
            if path:
                paths.append(path.resolve())
        return paths


@dataclass
class RegisteredFile:
    """A test file, with what its call of `register_cuda_ci` or `register_cpu_ci` says."""

    path: Path
    runner: str = CPU_RUNNER  # the marker's `runner_config`
    seconds: float = 0  # its `est_time`
    classes: dict[str, CaseClass] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)

    @cached_property
    def whole(self) -> CaseClass:
        return CaseClass(self.path)

    def parts(self) -> list[CaseClass]:
        """Split it into what can run apart: each class with its server, or else the whole file."""
        cases = list(self.classes.values())
        return cases if any(case.variant for case in cases) else [self.whole]


def suite_of(name: str, test_file: Path) -> Path:
    """Find a test class's `suite`, which is a name, or a path relative to its file."""
    return find_suite(name, test_file, Place(test_file))


def under(root: Path, *, only_ours: bool = False) -> list[RegisteredFile]:
    """Read every `test_*.py` below a folder. A link that leads out of it is no registered test.

    `only_ours` is for SGLang's own folder, where a thousand others lie beside them.
    """
    tests = []
    for path in sorted(root.rglob("test_*.py")):
        if not (path.is_file() and path.resolve().is_relative_to(root.resolve())):
            continue
        if only_ours and b"graphgate" not in path.read_bytes():
            continue
        tests.append(read(path))
    return tests


def read(path: Path) -> RegisteredFile:
    """Read one test file. What is wrong with it is in its `problems`."""
    test = RegisteredFile(path)
    try:
        module = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError, RecursionError) as error:
        place = Place(path, getattr(error, "lineno", None))
        test.problems.append(Problem(f"does not import: {getattr(error, 'msg', error)}", place))
        return test
    test.classes = _test_classes(path, module)
    arguments = _registration(module)
    if not arguments:
        fix = "call register_cuda_ci or register_cpu_ci, with a literal est_time"
        test.problems.append(Problem("is not registered", Place(path, 1), fix))
    elif not _has_main_block(module):
        message = "has no `__main__` block, so running it would pass without testing"
        fix = "call unittest.main(testRunner=Runner) in one"
        test.problems.append(Problem(message, Place(path, 1), fix))
    test.seconds = arguments.get("est_time", 0)
    test.runner = str(arguments.get("runner_config", CPU_RUNNER))
    return test


def _has_main_block(module: ast.Module) -> bool:
    conditions = [node.test for node in module.body if isinstance(node, ast.If)]
    return any("__main__" in ast.dump(condition) for condition in conditions)


def _registration(module: ast.Module) -> dict[str, Any]:
    """Return the literal arguments of the first marker that has an `est_time`, or none."""
    for statement in module.body:
        match statement:
            case ast.Expr(value=ast.Call() as call) if ast.unparse(call.func) in _MARKERS:
                arguments = _literal_arguments(call)
                if isinstance(arguments.get("est_time"), int | float):
                    return arguments
    return {}


def _literal_arguments(call: ast.Call) -> dict[str, Any]:
    arguments = {}
    if call.args and isinstance(call.args[0], ast.Constant):
        arguments["est_time"] = call.args[0].value
    for keyword in call.keywords:
        if keyword.arg and isinstance(keyword.value, ast.Constant):
            arguments[keyword.arg] = keyword.value.value
    return arguments


def _test_classes(path: Path, module: ast.Module) -> dict[str, CaseClass]:
    """Return the module's public classes that derive from a TestCase."""
    defined: dict[str, CaseClass] = {}
    for node in module.body:
        if isinstance(node, ast.ClassDef):
            defined[node.name] = _case_class(path, node, defined)
    classes = {}
    for name, case in defined.items():
        if not name.startswith("_") and any(base.endswith("TestCase") for base in case.bases):
            classes[name] = case
    return classes


def _case_class(path: Path, node: ast.ClassDef, defined: dict[str, CaseClass]) -> CaseClass:
    """Read a class, with what it inherits from our mixins and from the classes above it."""
    bases = [ast.unparse(base).rpartition(".")[2] for base in node.bases]
    case = CaseClass(path, node.name, list(bases))
    for base in bases:
        case.methods += _MIXIN_TESTS.get(base, [])
    for base in reversed(bases):  # so that the first one wins
        if base in defined:
            parent = defined[base]
            case.bases += parent.bases
            case.methods += parent.methods
            case.suite = parent.suite or case.suite
            case.variant = parent.variant or case.variant
    for item in node.body:
        match item:
            case ast.FunctionDef(name=name) if name.startswith("test"):
                case.methods.append(name)
            case ast.Assign(targets=[ast.Name(id="suite")], value=ast.Constant(value=str(text))):
                case.suite = text
            case ast.Assign(targets=[ast.Name(id="variant")], value=ast.Constant(value=str(text))):
                case.variant = text
    return case
