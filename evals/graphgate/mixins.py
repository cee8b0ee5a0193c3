"""Test classes driven by a suite. A class names a suite and a variant, and gets one server.

    class TestReplay(AccuracyMixin, unittest.TestCase):
        suite = "deepseek-v41-flash-gb300"
        variant = "replay-bcg"

docs/registered-tests.md lists the environment variables that they read.
"""

import asyncio
import contextlib
import inspect
import os
import sys
import time
import unittest
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from graphgate import api, secrets
from graphgate.errors import GraphgateError, InputError, Problem, suggest
from graphgate.judge.results import Check, VariantResult, worst
from graphgate.plan import make_plan
from graphgate.preflight import machine, preflight
from graphgate.probes import measures
from graphgate.registry.files import suite_of
from graphgate.reports import append_step_summary
from graphgate.runner.run import Run
from graphgate.runner.session import Session
from graphgate.runner.stopping import INTERRUPTED, before_deadline, until_stopped
from graphgate.store import records
from graphgate.store.records import Baseline
from graphgate.suite.load import Suite, read_suite

_STARTED = time.monotonic()  # a deadline covers the whole file, not each class
_baselines: dict[Path, Baseline] = {}  # by suite, for the classes that run later


class NoVerdictError(GraphgateError):
    """The test could not be judged. To unittest this is an error, not a failure."""


def _switch(*names: str) -> bool:
    return any(os.environ.get(name, "").lower() in ("1", "true", "yes") for name in names)


class VariantMixin:
    """The server, and the tests of its features, its probes and its memory checks."""

    suite: ClassVar[str]
    variant: ClassVar[str]
    _live: ClassVar["_Live"]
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
            if _switch("GRAPHGATE_REQUIRE_GPUS", "SGLANG_IS_IN_CI"):
                raise NoVerdictError(f"this runner is meant to have the GPUs: {lack}")
            raise unittest.SkipTest(lack)
        cls._live = _Live(cls, suite)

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


class _Live:
    """One test class's run. Each test adds its own step, so one test alone costs only its own."""

    def __init__(self, case: type[VariantMixin], suite: Suite) -> None:
        secrets.learn_environment(os.environ)
        given, reference = (
            os.environ.get("GRAPHGATE_DEADLINE"),
            os.environ.get("GRAPHGATE_REFERENCE"),
        )
        allowed = api.duration(given) if given else suite.spec.deadline
        self._deadline = _STARTED + allowed if allowed else None
        checked = before_deadline(
            lambda: preflight(
                suite.path,
                variants=[case.variant],
                reference=Path(reference) if reference else None,
            ),
            self._deadline,
        )
        out = Path(os.environ.get("GRAPHGATE_OUT") or api.new_folder(suite.path)) / case.__name__
        self._run = run = Run(checked, out, fast=_switch("GRAPHGATE_FAST"))
        by_name = not case.suite.endswith((".yaml", ".yml"))
        run.manifest.suite = case.suite if by_name else os.path.relpath(suite.path)
        self._name = case.variant
        self._possible = run.usual_steps(variant := checked.plan.variants[case.variant])
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(run.opened({case.variant: []}))
        self._loop = self._exits.enter_context(asyncio.Runner())
        self._session = Session(run, variant)
        self._warming = self._loop.get_loop().create_task(run.warm_up())
        if case.variant != suite.baseline and suite.path in _baselines:
            run.folder.borrow_baseline(_baselines[suite.path])

    def do(self, *steps: str) -> VariantResult:
        run, suite = self._run, self._run.checked.plan.suite
        if not (wanted := [step for step in steps if step in self._possible]):
            if steps[0] in (records.FEATURES, records.PROBES, records.LONG_PROMPTS):
                raise unittest.SkipTest(f"the suite asks for no {' or '.join(steps)}")
            raise NoVerdictError(f"the suite has no eval {steps[0]}")
        own = run.manifest.steps[self._name]
        # Evals carry the proof that drafts were accepted, so the features go along with any step.
        wanted += [records.FEATURES] if records.FEATURES in self._possible else []
        own += [step for step in dict.fromkeys(wanted) if step not in own]
        run.folder.save_manifest(run.manifest)
        if not run.stopped:
            run.stopped = self._loop.run(until_stopped(self._session.do(wanted), self._deadline))
        result = run.finish([self._session]).variants[self._name]
        if self._name == suite.baseline and records.PROBES in self._session.state.done:
            replies = self._session.folder.probe_replies()
            _baselines[suite.path] = measures.as_baseline(self._name, replies)
        if run.stopped and run.stopped.startswith(INTERRUPTED):
            raise KeyboardInterrupt
        return result

    def conclude(self, result: VariantResult, checks: Mapping[str, Check]) -> None:
        """A failed gate fails the test, and the lack of a verdict is a test error."""
        named = [
            Check(verdict=check.verdict, reason=f"{name}: {check.reason}")
            for name, check in {**result.regressions, **checks}.items()
        ]
        if error := self._session.state.error:  # enough right answers do not excuse a crash
            named.append(Check(verdict="error", reason=error))
        for warning in (check for check in named if check.verdict == "warn"):
            self._run.progress.say(f"{self._name}: warning: {warning.reason}")
        gravest = worst(named)
        message = secrets.hide(
            f"{self._name}: {gravest.reason}\nrun folder: {self._run.folder.path}"
        )
        if gravest.verdict == "fail":
            raise AssertionError(message)
        if gravest.verdict == "error":
            raise NoVerdictError(message)
        if (own := worst(checks.values())).verdict == "skip":
            raise unittest.SkipTest(own.reason)

    def close(self) -> None:
        async def stop() -> None:
            self._warming.cancel()
            await self._session.stop()
            await self._run.grader.close()
            await until_stopped(self._session.wait_released(), self._deadline)

        with self._exits:
            self._loop.run(stop())
            if self._run.manifest.steps[self._name]:
                append_step_summary(self._run.finish([self._session]))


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
