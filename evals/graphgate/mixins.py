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
from collections import defaultdict
from collections.abc import Iterable, Iterator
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
from graphgate.store.result import Finding, Result, gravest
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
_loaded: dict[type, list[str]] = defaultdict(list)  # by class: the tests that are about to run
_begun: set[type] = set()
_latest: list[Result] = []  # of the last class that ran, with the changed lines of all so far
_judged: list[Finding] = []  # one for each test that the judge has turned red


def _check_the_change_ran() -> None:
    """Under GRAPHGATE_AGAINST, the file is red if none of the changed code has run by its end."""
    to_come = [cls for cls in _loaded if _loaded[cls] and cls not in _begun]
    if _latest and all(getattr(cls, "__unittest_skip__", False) for cls in to_come):
        result = _latest.pop()
        if result.change is not None and result.doubt:
            _judged.append(result.doubt)
            raise NoVerdictError(secrets.hide(result.reason))


class _IfNeeded:
    """A test that a class has only if there is something for it to ask."""

    def __init__(self, test: Any) -> None:
        self._test = test

    def __get__(self, case: Any, owner: "type[VariantMixin]") -> Any:
        return self._test.__get__(case, owner) if owner._others() else None


class VariantMixin:
    """The server, and the tests of its features, its probes and its memory checks."""

    suite: ClassVar[str]
    variant: ClassVar[str]
    _live: ClassVar[ClassRun]
    _asks_every_eval: ClassVar[bool] = False

    def __init__(self, methodName: str = "runTest") -> None:
        super().__init__(methodName)  # type: ignore[call-arg]
        if "_pytest" not in sys.modules:  # pytest also makes the tests that it does not run
            _loaded[type(self)].append(methodName)

    @classmethod
    def _read_suite(cls) -> Suite:
        """Under a name or a path that `graphgate run` would take here."""
        path = suite_of(cls.suite, Path(inspect.getfile(cls)).absolute())
        is_found_here = project.named_suites().get(cls.suite) == path
        return read_suite(cls.suite if is_found_here else os.path.relpath(path))[0]

    @classmethod
    def _outline(cls) -> Outline:
        return make_outline(Request(cls.suite, variants=[cls.variant]), cls._read_suite(), [])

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
        found = []
        for mixin, name in ((GSM8KMixin, "gsm8k"), (MMMUProMixin, "mmmu_pro")):
            if issubclass(cls, mixin) and name not in suite.of(cls.variant).spec.evals:
                fix = "add it to the suite, or use another mixin"
                found.append(Problem(f"the suite has no eval {name}", fix=fix))
        return found

    @classmethod
    def _others(cls) -> list[str]:
        if cls.problems():
            return []
        plan, others = cls._outline().of(cls.variant), []
        for name in planned(plan)[cls.variant]:
            has_a_test = any(name in names for names in _ASKED_BY.values())
            if not has_a_test and (cls._asks_every_eval or name not in plan.evals):
                others.append(name)
        return others

    @classmethod
    def _about_to_ask(cls) -> list[str] | None:
        """The steps of the tests that are about to run. None where that can't be told."""
        tests = _loaded[cls] or [name for name in dir(cls) if name.startswith("test")]
        return cls._steps_of(tests) if {*tests} <= {*_ASKED_BY, "test_other_checks"} else None

    @classmethod
    def _steps_of(cls, tests: list[str]) -> list[str]:
        names = cls._others() if "test_other_checks" in tests else []
        for test in tests:
            names += _ASKED_BY.get(test, [])
        return names

    @classmethod
    def setUpClass(cls) -> None:
        _begun.add(cls)
        if problems := cls.problems():
            raise InputError(*problems)
        if lack := machine.lack_of_gpus(cls._outline()):
            if ci.is_in_ci():
                raise NoVerdictError(f"this runner is meant to have the GPUs: {lack}")
            _check_the_change_ran()
            raise unittest.SkipTest(lack)
        cls._live = ClassRun(cls.__name__, cls._read_suite(), cls.variant, cls._about_to_ask())

    @classmethod
    def tearDownClass(cls) -> None:
        if result := cls._live.close():
            _latest[:] = [result]
        _check_the_change_ran()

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
        self._assert(self._others())

    def test_zz_memory(self) -> None:
        """Named to run last, as the largest image may kill the server."""
        self._assert(_ASKED_BY["test_zz_memory"])

    def _assert(self, names: list[str]) -> None:
        """Red if these fail, or if anything leaves the variant without a verdict."""
        live = self._live
        if not (wanted := [name for name in names if name in live.planned]):
            raise unittest.SkipTest(f"the suite asks for no {' or '.join(names)}")
        whole = live.do([*wanted, *self._going_along(wanted)])
        result = whole.variants[self.variant]
        own = list(result.of_steps(wanted))
        verdict = gravest(own)
        parts = [check for _, _, check in result.parts() if check.verdict == "error"]
        for part in own:
            if part.verdict == "warn":
                live.say(f"{self.variant}: warning: {part.reason}")
        # A step is skipped where an earlier one has failed the variant.
        if verdict == "fail" or (verdict == "skip" and result.verdict == "fail"):
            lead = result.lead("fail", own) or result.lead("fail")
            kind: type[Exception] = AssertionError
        elif lead := result.lead("error", [whole, result, *parts]):
            kind = NoVerdictError
        elif verdict == "skip":
            raise unittest.SkipTest(own[0].reason if own else "it does not apply")
        else:
            return
        assert lead
        _judged.append(lead)
        is_the_verdict = lead == result.lead(result.verdict)
        subject = "" if lead in whole.findings else self.variant
        text = result.reason if is_the_verdict else phrases.in_full(subject, lead)
        raise kind(secrets.hide(f"{text}\nrun folder: {live.path}"))

    def _going_along(self, wanted: list[str]) -> list[str]:
        """The proof of features goes with any step. Evals go together, so as to overlap."""
        names, evals = ["features"], self._read_suite().of(self.variant).spec.evals
        if any(name in evals for name in wanted):
            names += [name for name in self._steps_of(_loaded[type(self)]) if name in evals]
        return [name for name in names if name in self._live.planned]


class GSM8KMixin(VariantMixin):
    def test_gsm8k(self) -> None:
        self.assert_eval("gsm8k")


class MMMUProMixin(VariantMixin):
    def test_mmmu_pro(self) -> None:
        self.assert_eval("mmmu_pro")


class AccuracyMixin(GSM8KMixin, MMMUProMixin):
    """GSM8K, MMMU-Pro, and every other eval of the suite."""

    _asks_every_eval = True


def _cases(tests: Iterable[Any]) -> Iterator[unittest.TestCase]:
    for test in tests:
        yield from _cases(test) if isinstance(test, unittest.TestSuite) else [test]


class Runner(unittest.TextTestRunner):
    """For a registered file's `unittest.main(testRunner=Runner)`.

    The baseline's class goes first, as the others need its answers. In a class, evals come late.
    """

    def run(self, test: Any) -> Any:
        cases = list(_cases([test]))
        classes = list(dict.fromkeys(map(type, cases)))
        later = {cls for cls in classes if not _is_baseline(cls)}

        def position(case: unittest.TestCase) -> tuple[bool, int, bool]:
            cheap = case.id().endswith((".test_features", ".test_probes"))
            return type(case) in later, classes.index(type(case)), not cheap

        result = super().run(unittest.TestSuite(sorted(cases, key=position)))
        out = os.environ.get("GRAPHGATE_OUT")
        if out and _judged and len(result.failures + result.errors) == len(_judged):
            Path(out, ONLY_VERDICTS).touch()
        return result


def _is_baseline(cls: type) -> bool:
    is_sound = issubclass(cls, VariantMixin) and not cls.problems()
    return is_sound and cls.variant == cls._read_suite().baseline  # type: ignore[attr-defined]


def main() -> None:
    """The same as `unittest.main(testRunner=Runner)`, which is what SGLang's lint wants to see."""
    unittest.main(testRunner=Runner, verbosity=2)
