"""The run behind one test class. It is an ordinary run, to which each test adds its steps."""

import contextlib
import os
import time
from dataclasses import replace
from pathlib import Path

from graphgate import steps, verdict
from graphgate.common import ci
from graphgate.errors import GraphgateError
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.plan.request import Request, stamped_folder
from graphgate.preflight import preflight
from graphgate.reports import markdown, sentences, step_summary, terminal, write_reports
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Suite

_STARTED = time.monotonic()  # a deadline covers the whole file, not each class
_baselines: dict[Path, VariantFolder] = {}  # by suite, for the classes that run later
_closed: list[Path] = []  # the folders of the classes so far, whose changed lines count too


class NoVerdictError(GraphgateError):
    """The test could not be judged. To unittest this is an error, not a failure."""


def _show(result: Result, run: Run) -> None:
    step_summary(markdown.summary(result))
    terminal.show_with_logs(result, run.folder)


class ClassRun:
    def __init__(self, name: str, suite: Suite, variant: str, asks: list[str] | None) -> None:
        """`asks` has the steps that the class's tests will ask for, if that is known."""
        out = os.environ.get("GRAPHGATE_OUT") or stamped_folder(suite.path.stem)
        self._suite, self._variant, self.path = suite, variant, Path(out, name)
        request = Request(
            suite.name,
            out=self.path,
            variants=[variant],
            fast=ci.switch("GRAPHGATE_FAST"),
            reference=os.environ.get("GRAPHGATE_REFERENCE") or None,
            against=os.environ.get("GRAPHGATE_AGAINST") or None,
        )
        deadline = os.environ.get("GRAPHGATE_DEADLINE") or None
        allowed = replace(request, deadline=deadline).seconds_allowed()
        allowed = allowed or (ci.STEP_DEADLINE_SECONDS if ci.is_in_ci() else None)
        self._deadline = _STARTED + allowed if allowed else None
        plan = before_deadline(lambda: preflight(request), self._deadline)
        self.planned = steps.planned(plan)[variant]
        baseline = None if variant == suite.baseline else self._baseline(plan, asks)
        self._run = Run(plan, {variant: []}, baseline=baseline)
        self._run.manifest.beside = [os.path.relpath(path, self.path) for path in _closed]
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(self._run.opened())

    def _baseline(self, plan: Plan, asks: list[str] | None) -> VariantFolder | None:
        """An earlier class's, or else it is run here, so that no variant is gated more weakly."""
        name, earlier = self._suite.baseline, _baselines.get(self._suite.path)
        if earlier and earlier.state.error:
            return None  # that class is red already, and the baseline would only break again
        if plan.reference or ci.switch("GRAPHGATE_BASELINE_ELSEWHERE"):
            return earlier
        ours, needed = plan.of(self._variant).evals, []
        plan = plan.only(self._suite.variants[name], out=self.path / "baseline")
        for step in steps.planned(plan, lambda step: step.compares)[name]:
            is_compared = step in self.planned and not (step in ours and ours[step].margin is None)
            if is_compared and (asks is None or step in asks):
                needed.append(step)
        if set(needed) <= set(earlier.listed if earlier else ()):
            return earlier
        plan = replace(plan, builds=Builds(plan.builds.engine))
        run = Run(plan, {name: needed}, for_comparison=True)
        result = run.execute(self._deadline)
        if run.stopped and run.stopped.by_signal:
            raise KeyboardInterrupt
        if result.verdict != "pass":
            _show(result, run)
            raise NoVerdictError(f"{self._variant} has no baseline: {result.reason}")
        _baselines[self._suite.path] = run.variant_folder(name)
        return _baselines[self._suite.path]

    def do(self, names: list[str]) -> Result:
        """Add these, and judge all that the class has asked so far, as if that were all.

        Only whether the changed lines ran is left open, as a later test may run them.
        """
        run = self._run
        run.advance(self._deadline, more={self._variant: names})
        if run.stopped and run.stopped.by_signal:
            raise KeyboardInterrupt
        if self._variant == self._suite.baseline:
            _baselines[self._suite.path] = run.variant_folder(self._variant)
        finished = run.manifest.model_copy(update={"unfinished": False, "change": None})
        return sentences.describe(verdict.judge(run.folder, finished))

    def say(self, text: str) -> None:
        self._run.progress.say(text)

    def close(self) -> Result | None:
        """Only now is there a verdict on the whole class, and so only now are there reports."""
        with self._exits:
            if not self._run.manifest.steps[self._variant]:
                return None
            self._run.advance(self._deadline)
            _show(result := write_reports(self._run.folder), self._run)
            _closed.append(self.path.absolute())
            return result
