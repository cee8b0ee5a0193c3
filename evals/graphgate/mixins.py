"""Test classes driven by a suite. A class names a suite and a variant, and gets one server.

    class TestReplay(AccuracyMixin, unittest.TestCase):
        suite = "deepseek-v41-flash-gb300"
        variant = "replay-bcg"

docs/registered-tests.md lists the environment variables that they read.
"""

import inspect
import sys
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from graphgate.class_run import ClassRun, NoVerdictError, switch
from graphgate.errors import InputError, Problem, suggest
from graphgate.plan import make_plan
from graphgate.preflight import machine
from graphgate.registry.files import suite_of
from graphgate.store import records
from graphgate.suite.load import Suite, read_suite


class VariantMixin:
    """The server, and the tests of its features, its probes and its memory checks."""

    suite: ClassVar[str]
    variant: ClassVar[str]
    _live: ClassVar[ClassRun]
    _eval_name: ClassVar[str | None] = None

    @classmethod
    def _read_suite(cls) -> Suite:
        return read_suite(suite_of(cls.suite, Path(inspect.getfile(cls)).absolute()))[0]

    @classmethod
    def problems(cls) -> list[Problem]:
        """What is wrong with the way that this class names its suite and variant."""
        if not (hasattr(cls, "suite") and hasattr(cls, "variant")):
            return [Problem("names no suite or no variant", fix="set `suite` and `variant`")]
        try:
            suite = cls._read_suite()
        except InputError as error:
            return list(error.problems)
        if cls.variant not in suite.variants:
            fix = suggest(cls.variant, suite.variants)
            return [Problem(f"the suite has no variant `{cls.variant}`", fix=fix)]
        needed = {name for base in cls.__mro__ if (name := vars(base).get("_eval_name"))}
        fix = "add it to the suite, or use another mixin"
        return [
            Problem(f"the suite has no eval {n}", fix=fix) for n in needed - {*suite.spec.evals}
        ]

    @classmethod
    def setUpClass(cls) -> None:
        if problems := cls.problems():
            raise InputError(*problems)
        suite = cls._read_suite()
        if lack := machine.lack_of_gpus(make_plan(suite, [], [cls.variant])):
            if switch("GRAPHGATE_REQUIRE_GPUS", "SGLANG_IS_IN_CI"):
                raise NoVerdictError(f"this runner is meant to have the GPUs: {lack}")
            raise unittest.SkipTest(lack)
        cls._live = ClassRun(cls.__name__, suite, cls.suite, cls.variant)

    @classmethod
    def tearDownClass(cls) -> None:
        cls._live.close()

    def assert_eval(self, name: str) -> None:
        """Run any eval of the suite, and fail unless it passes."""
        result = self._live.do(name)
        # Any feature that never ran makes this score meaningless, bar another eval's acceptance.
        own = {k: c for k, c in result.features.items() if k.partition(" ")[2] in ("", name)}
        doubts = {key: check for key, check in own.items() if check.verdict != "pass"}
        self._live.conclude(result, {name: result.evals[name]} | doubts)

    def test_features(self) -> None:
        result = self._live.do(records.FEATURES)
        self._live.conclude(result, result.features)

    def test_probes(self) -> None:
        result = self._live.do(records.PROBES)
        self._live.conclude(result, result.probes)

    def test_zz_memory(self) -> None:
        """Named to run last, as the largest image may kill the server."""
        result = self._live.do(records.LONG_PROMPTS, records.LARGEST_IMAGE)
        self._live.conclude(result, result.checks)


class GSM8KMixin(VariantMixin):
    _eval_name = "gsm8k"

    def test_gsm8k(self) -> None:
        self.assert_eval("gsm8k")


class MMMUProMixin(VariantMixin):
    _eval_name = "mmmu_pro"

    def test_mmmu_pro(self) -> None:
        self.assert_eval("mmmu_pro")


class AccuracyMixin(GSM8KMixin, MMMUProMixin):
    """Both GSM8K and MMMU-Pro."""


def _cases(tests: Iterable[Any]) -> list[unittest.TestCase]:
    nested = (_cases(t) if isinstance(t, unittest.TestSuite) else [t] for t in tests)
    return [case for cases in nested for case in cases]


class _CheapestFirst(unittest.TestProgram):
    """The baseline's class first, as the others need its probes. In a class, evals come late."""

    test: unittest.TestSuite

    def runTests(self) -> None:
        cases = _cases([self.test])
        classes = list(dict.fromkeys(map(type, cases)))
        later = {cls for cls in classes if not _is_baseline(cls)}

        def position(case: unittest.TestCase) -> tuple[bool, int, bool]:
            cheap = case.id().endswith((".test_features", ".test_probes"))
            return type(case) in later, classes.index(type(case)), not cheap

        self.test = unittest.TestSuite(sorted(cases, key=position))
        super().runTests()


def _is_baseline(cls: type) -> bool:
    is_sound = issubclass(cls, VariantMixin) and not cls.problems()
    return is_sound and cls.variant == cls._read_suite().baseline  # type: ignore[attr-defined]


def main() -> None:
    """What a registered file's `__main__` block calls: `python3 FILE [-f] [Class.method]`."""
    _CheapestFirst(argv=sys.argv, verbosity=2)
