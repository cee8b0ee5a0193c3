"""Test classes driven by a suite. A class names a suite and a variant, and gets one server.

    class TestReplay(AccuracyMixin, unittest.TestCase):
        suite = "deepseek-v41-flash-gb300"
        variant = "replay-bcg"

docs/reference/registered-tests.md lists the environment variables that they read.
"""

import inspect
import os
import sys
import unittest
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from graphgate.common import ci, project, secrets
from graphgate.errors import InputError, Problem, suggest
from graphgate.plan.making import make_outline
from graphgate.plan.outline import Outline
from graphgate.plan.request import Request
from graphgate.preflight import machine
from graphgate.preflight.registered_files import suite_of
from graphgate.reports import phrases
from graphgate.rerun.jobs import ONLY_VERDICTS
from graphgate.steps import planned
from graphgate.store.result import Check, Finding, Result, gravest
from graphgate.suite.load import Suite, read_suite
from graphgate.tools.class_run import ClassRun, NoVerdictError

# What each test asks for. Whatever else a suite has falls to `test_other_checks`.
_ASKED_BY = {
    "test_features": ["features"],
    "test_probes": ["probes"],
    "test_gsm8k": ["gsm8k"],
    "test_mmmu_pro": ["mmmu_pro"],
    "test_zz_memory": ["long_prompts", "largest_image"],
}
_OTHER_CHECKS = "test_other_checks"


@dataclass
class _TestFile:
    """What the classes of the running test file know of each other."""

    # By class: the tests that are about to run. It is empty under pytest, where that is not known.
    loaded: dict[type, list[str]] = field(default_factory=dict)
    begun: set[type] = field(default_factory=set)
    latest: Result | None = None  # of the last class that ran, with the changed lines of all so far
    red_verdicts: int = 0  # how many tests the judge has turned red

    def check_that_the_change_ran(self) -> None:
        """Under GRAPHGATE_AGAINST, raise after the last class if none of the changed code ran."""
        for cls in self.loaded:
            if cls not in self.begun and not getattr(cls, "__unittest_skip__", False):
                return
        result = self.latest
        self.latest = None
        if result and result.change is not None and result.doubt:
            self.red_verdicts += 1
            raise NoVerdictError(secrets.hide(result.reason))


_FILE = _TestFile()


class _IfNeeded:
    """A test that a class has only if there is something for it to ask."""

    def __init__(self, test: Any) -> None:
        self._test = test

    def __get__(self, case: Any, owner: "type[VariantMixin]") -> Any:
        return self._test.__get__(case, owner) if owner._other_steps() else None


class VariantMixin:
    """The server, and the tests of its features, its probes and its memory checks."""

    suite: ClassVar[str]
    variant: ClassVar[str]
    _class_run: ClassVar[ClassRun]
    _asks_every_eval: ClassVar[bool] = False

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)  # type: ignore[call-arg]
        if "_pytest" not in sys.modules:  # pytest also makes the tests that it does not run
            _FILE.loaded.setdefault(type(self), []).append(methodName)

    @classmethod
    def _read_suite(cls) -> Suite:
        """Read the class's suite, under a name or a path that `graphgate run` would take here."""
        path = suite_of(cls.suite, Path(inspect.getfile(cls)).absolute())
        is_found_by_name = project.named_suites().get(cls.suite) == path
        suite, _ = read_suite(cls.suite if is_found_by_name else os.path.relpath(path))
        return suite

    @classmethod
    def _outline(cls) -> Outline:
        request = Request(cls.suite, variants=[cls.variant])
        return make_outline(request, cls._read_suite(), []).of(cls.variant)

    @classmethod
    def problems(cls) -> list[Problem]:
        """Return what is wrong with the way that this class names its suite and variant."""
        if not (hasattr(cls, "suite") and hasattr(cls, "variant")):
            return [Problem("names no suite or no variant", fix="set `suite` and `variant`")]
        try:
            suite = cls._read_suite()
        except InputError as error:
            return list(error.problems)
        if cls.variant not in suite.variants:
            fix = suggest(cls.variant, suite.variants)
            return [Problem(f"the suite has no variant `{cls.variant}`", fix=fix)]
        problems = []
        for mixin, name in ((GSM8KMixin, "gsm8k"), (MMMUProMixin, "mmmu_pro")):
            if issubclass(cls, mixin) and name not in suite.of(cls.variant).spec.evals:
                fix = "add it to the suite, or use another mixin"
                problems.append(Problem(f"the suite has no eval {name}", fix=fix))
        return problems

    @classmethod
    def _other_steps(cls) -> list[str]:
        """Name the suite's steps that this class asks, and that have no test of their own."""
        if cls.problems():
            return []
        outline = cls._outline()
        others = []
        for name in planned(outline)[cls.variant]:
            has_a_test = any(name in names for names in _ASKED_BY.values())
            if not has_a_test and (cls._asks_every_eval or name not in outline.evals):
                others.append(name)
        return others

    @classmethod
    def _about_to_ask(cls) -> list[str] | None:
        """Name the steps of the tests that are about to run, or None if that can't be told."""
        tests = _FILE.loaded.get(cls)
        if not tests:
            tests = [name for name in dir(cls) if name.startswith("test")]
        for test in tests:
            if test not in _ASKED_BY and test != _OTHER_CHECKS:
                return None  # it is the user's own, and may ask for any eval
        return cls._steps_of(tests)

    @classmethod
    def _steps_of(cls, tests: list[str]) -> list[str]:
        names = cls._other_steps() if _OTHER_CHECKS in tests else []
        for test in tests:
            names += _ASKED_BY.get(test, [])
        return names

    @classmethod
    def setUpClass(cls) -> None:
        _FILE.begun.add(cls)
        problems = cls.problems()
        if problems:
            raise InputError(*problems)
        lack = machine.lack_of_gpus(cls._outline())
        if lack:
            if ci.is_in_ci():
                raise NoVerdictError(f"this runner is meant to have the GPUs: {lack}")
            _FILE.check_that_the_change_ran()
            raise unittest.SkipTest(lack)
        cls._class_run = ClassRun(cls.__name__, cls._read_suite(), cls.variant, cls._about_to_ask())

    @classmethod
    def tearDownClass(cls) -> None:
        result = cls._class_run.close()
        if result:
            _FILE.latest = result
        _FILE.check_that_the_change_ran()

    def assert_eval(self, name: str) -> None:
        """Run any eval of the suite, and fail unless it passes."""
        if name not in self._read_suite().of(self.variant).spec.evals:
            raise NoVerdictError(f"the suite has no eval {name}")
        self._assert([name])

    def test_features(self) -> None:
        self._assert(_ASKED_BY["test_features"])

    def test_probes(self) -> None:
        self._assert(_ASKED_BY["test_probes"])

    @_IfNeeded
    def test_other_checks(self) -> None:
        self._assert(self._other_steps())

    def test_zz_memory(self) -> None:
        """Named to run last, as the largest image may kill the server."""
        self._assert(_ASKED_BY["test_zz_memory"])

    def _assert(self, names: list[str]) -> None:
        """Ask these steps. Raise if they fail, or if the variant is left without a verdict."""
        class_run = self._class_run
        wanted = [name for name in names if name in class_run.planned]
        if not wanted:
            raise unittest.SkipTest(f"the suite asks for no {' or '.join(names)}")
        result = class_run.do([*wanted, *self._going_along(wanted)])
        checks = list(result.variants[self.variant].of_steps(wanted))
        for check in checks:
            if check.verdict == "warn":
                class_run.say(f"{self.variant}: warning: {check.reason}")
        cause = _why_red(result, self.variant, checks)
        if cause:
            _FILE.red_verdicts += 1
            text = f"{_describe(cause, result, self.variant)}\nrun folder: {class_run.path}"
            if cause.verdict == "fail":
                raise AssertionError(secrets.hide(text))
            raise NoVerdictError(secrets.hide(text))
        if gravest(checks) == "skip":
            raise unittest.SkipTest(checks[0].reason if checks else "it does not apply")

    def _going_along(self, wanted: list[str]) -> list[str]:
        """Name the steps that are asked together with these.

        The proof of features goes with any step. Evals go together, so that they overlap.
        """
        names = ["features"]
        evals = self._read_suite().of(self.variant).spec.evals
        if any(name in evals for name in wanted):
            to_come = self._steps_of(_FILE.loaded.get(type(self), []))
            names += [name for name in to_come if name in evals]
        return [name for name in names if name in self._class_run.planned]


def _why_red(result: Result, name: str, checks: list[Check]) -> Finding | None:
    """Return the fail or the error that turns the test of these checks red, if there is one."""
    variant = result.variants[name]
    verdict = gravest(checks)
    # A step is skipped where an earlier one has failed the variant.
    if verdict == "fail" or (verdict == "skip" and variant.verdict == "fail"):
        cause = variant.lead("fail", checks) or variant.lead("fail")
        assert cause, "every fail has a finding"
        return cause
    without_verdict = [check for _, _, check in variant.parts() if check.verdict == "error"]
    return variant.lead("error", [result, variant, *without_verdict])


def _describe(cause: Finding, result: Result, name: str) -> str:
    """Put a test's cause into words: the variant's own, if it decides the variant's verdict too."""
    variant = result.variants[name]
    if cause == variant.lead(variant.verdict):
        return variant.reason
    subject = "" if cause in result.findings else name
    return phrases.in_full(subject, cause)


class GSM8KMixin(VariantMixin):
    """The variant's tests, and GSM8K."""

    def test_gsm8k(self) -> None:
        self.assert_eval("gsm8k")


class MMMUProMixin(VariantMixin):
    """The variant's tests, and MMMU-Pro."""

    def test_mmmu_pro(self) -> None:
        self.assert_eval("mmmu_pro")


class AccuracyMixin(GSM8KMixin, MMMUProMixin):
    """GSM8K, MMMU-Pro, and every other eval of the suite."""

    _asks_every_eval = True


class Runner(unittest.TextTestRunner):
    """For a registered file's `unittest.main(testRunner=Runner)`.

    The baseline's class goes first, as the others need its answers. In a class, evals come late.
    """

    def run(self, test: Any) -> Any:
        cases = list(_cases_in([test]))
        classes = list(dict.fromkeys(type(case) for case in cases))
        classes.sort(key=lambda cls: not _is_baseline(cls))

        def position(case: unittest.TestCase) -> tuple[int, bool]:
            is_cheap = case.id().endswith((".test_features", ".test_probes"))
            return classes.index(type(case)), not is_cheap

        result = super().run(unittest.TestSuite(sorted(cases, key=position)))
        # If the judge turned every red test red, /rerun-test may go by the merged verdict.
        red_tests = len(result.failures) + len(result.errors)
        out = os.environ.get("GRAPHGATE_OUT")
        if out and red_tests and red_tests == _FILE.red_verdicts:
            Path(out, ONLY_VERDICTS).touch()
        return result


def _cases_in(tests: Iterable[Any]) -> Iterator[unittest.TestCase]:
    """Flatten nested test suites."""
    for test in tests:
        if isinstance(test, unittest.TestSuite):
            yield from _cases_in(test)
        else:
            yield test


def _is_baseline(cls: type) -> bool:
    if not issubclass(cls, VariantMixin) or cls.problems():
        return False
    return cls.variant == cls._read_suite().baseline


def main() -> None:
    """The same as `unittest.main(testRunner=Runner)`, which is what SGLang's lint wants to see."""
    unittest.main(testRunner=Runner, verbosity=2)
