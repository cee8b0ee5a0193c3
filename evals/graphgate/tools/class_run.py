"""The run behind one test class. It is an ordinary run, to which each test adds its steps."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path

from graphgate import verdict
from graphgate.common import ci, secrets
from graphgate.errors import GraphgateError
from graphgate.plan import Plan
from graphgate.preflight import preflight
from graphgate.reports import append_step_summary, sentences, terminal, write_reports
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.result import Result, VariantResult
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Suite
from graphgate.tools import invocation, other_build, running
from graphgate.tools.other_build import Sides
from graphgate.tools.trials import with_variant

_STARTED = time.monotonic()  # a deadline covers the whole file, not each class
_baselines: dict[Path, VariantFolder] = {}  # by suite, for the classes that run later


class NoVerdictError(GraphgateError):
    """The test could not be judged. To unittest this is an error, not a failure."""


def _deadline(suite: Suite) -> float | None:
    given = os.environ.get("GRAPHGATE_DEADLINE")
    allowed = running.duration(given) if given else suite.spec.deadline
    allowed = allowed or (ci.STEP_DEADLINE_SECONDS if ci.is_in_ci() else None)
    return _STARTED + allowed if allowed else None


def _show(result: Result, run: Run) -> None:
    append_step_summary(result)
    terminal.show_with_logs(result, run.folder)


class ClassRun:
    def __init__(
        self, name: str, suite: Suite, suite_as_written: str, variant: str, asks: list[str] | None
    ) -> None:
        """`asks` has the steps that the class's tests will ask for, if that is known."""
        secrets.learn_environment(os.environ)
        self._suite, self._variant, self._deadline = suite, variant, _deadline(suite)
        by_name = not suite_as_written.endswith((".yaml", ".yml"))
        self._suite_name = suite_as_written if by_name else os.path.relpath(suite.path)
        self.path = Path(os.environ.get("GRAPHGATE_OUT") or running.new_folder(suite.path)) / name
        plan, sides = before_deadline(self._preflight, self._deadline)
        self._run = Run(plan, self.path, fast=ci.switch("GRAPHGATE_FAST"))
        self._run.manifest.suite, self._run.manifest.unfinished = self._suite_name, True
        recorded = os.environ.get("GRAPHGATE_REFERENCE")
        options = {
            "--fast": ci.switch("GRAPHGATE_FAST"),
            "--reference": recorded and Path(recorded),
            "--against": invocation.ref(os.environ.get("GRAPHGATE_AGAINST")),
        }
        self._run.manifest.invocation = invocation.of(
            replace(suite, name=suite_as_written), options
        )
        if sides.against:
            other_build.hold_against(self._run, sides.against)
        self.planned = self._run.planned()[variant]
        borrowed = None if variant == suite.baseline else self._baseline(plan, asks)
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(self._run.opened({variant: []}, borrowed=borrowed))

    def _preflight(self) -> tuple[Plan, Sides]:
        sides = Sides.of(None, os.environ.get("GRAPHGATE_AGAINST") or None, None)
        recorded = os.environ.get("GRAPHGATE_REFERENCE")
        plan = preflight(
            self._suite.path,
            variants=[self._variant],
            reference=Path(recorded) if recorded else None,
            build=sides.engine,
            has_other_side=bool(sides.against),
        )
        return plan, sides

    def _baseline(self, plan: Plan, asks: list[str] | None) -> VariantFolder | None:
        """An earlier class's, or else it is run here, so that no variant is gated more weakly."""
        name, earlier = self._suite.baseline, _baselines.get(self._suite.path)
        if earlier and earlier.state.error:
            return None  # that class is red already, and the baseline would only break again
        if plan.reference or ci.switch("GRAPHGATE_BASELINE_ELSEWHERE"):
            return earlier
        run = Run(
            with_variant(plan, self._suite.variants[name]),
            self.path / "baseline",
            for_comparison=True,
        )
        run.manifest.suite, ours = self._suite_name, plan.of(self._variant).evals
        needed = []
        for step in run.planned(lambda step: step.compares)[name]:
            is_compared = step in self.planned and not (step in ours and ours[step].margin is None)
            if is_compared and (asks is None or step in asks):
                needed.append(step)
        if set(needed) <= set(earlier.listed if earlier else ()):
            return earlier
        result = run.execute({name: needed}, self._deadline)
        if run.stopped and run.stopped.by_signal:
            raise KeyboardInterrupt
        if result.verdict == "error":
            _show(result, run)
            raise NoVerdictError(f"{self._variant} has no baseline: {result.reason}")
        _baselines[self._suite.path] = run.corner(name)
        return _baselines[self._suite.path]

    def do(self, names: list[str]) -> VariantResult:
        """Add these, and judge all that the class has asked so far."""
        run = self._run
        listed = run.manifest.steps[self._variant]
        listed += [name for name in dict.fromkeys(names) if name not in listed]
        run.advance(self._deadline, keep_servers=True)
        if run.stopped and run.stopped.by_signal:
            raise KeyboardInterrupt
        corner = run.corner(self._variant)
        if corner.is_baseline:
            _baselines[self._suite.path] = corner
        return sentences.describe(verdict.judge(run.folder)).variants[self._variant]

    def say(self, text: str) -> None:
        self._run.progress.say(text)

    def close(self) -> None:
        """Only now is there a verdict on the whole class, and so only now are there reports."""
        run = self._run
        with self._exits:
            if run.manifest.steps[self._variant]:
                run.manifest.unfinished = False
                run.advance(self._deadline)
                _show(write_reports(run.folder), run)
