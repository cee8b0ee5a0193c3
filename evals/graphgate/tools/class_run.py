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
from graphgate.plan.request import Request, stamped_folder
from graphgate.preflight import preflight
from graphgate.reports import markdown, sentences, step_summary, terminal, write_reports
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Suite

# What the classes of one test file share.
_STARTED = time.monotonic()  # a deadline covers the whole file, not each class
_baselines: dict[Path, VariantFolder] = {}  # by suite, for the classes that run later
_closed: list[Path] = []  # the folders of the classes so far, whose changed lines count too


class NoVerdictError(GraphgateError):
    """The test could not be judged. To unittest this is an error, not a failure."""


class ClassRun:
    """Keeps one variant's run folder and server open, from a class's first test to its last."""

    def __init__(self, name: str, suite: Suite, variant: str, asks: list[str] | None) -> None:
        """Check the suite, get the baseline's answers, and open the run folder.

        `asks` has the steps that the class's tests will ask for, if that is known.
        """
        self._suite = suite
        self._variant = variant
        self.path = Path(_variable("GRAPHGATE_OUT") or stamped_folder(suite.path.stem), name)
        request = Request(
            suite.name,
            out=self.path,
            variants=[variant],
            fast=ci.switch("GRAPHGATE_FAST"),
            reference=_variable("GRAPHGATE_REFERENCE"),
            against=_variable("GRAPHGATE_AGAINST"),
        )
        self._deadline = _deadline_of(request)
        plan = before_deadline(lambda: preflight(request), self._deadline)
        self.planned = steps.planned(plan)[variant]
        baseline = None
        if variant != suite.baseline:
            baseline = self._baseline(plan, asks)
        self._run = Run(plan, {variant: []}, baseline=baseline)
        self._run.manifest.beside = [os.path.relpath(path, self.path) for path in _closed]
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(self._run.opened())

    def _baseline(self, plan: Plan, asks: list[str] | None) -> VariantFolder | None:
        """Return the baseline's answers, from an earlier class if that has all that is needed.

        If not, the baseline is run here, so that no variant is gated more weakly.
        """
        earlier = _baselines.get(self._suite.path)
        if earlier and earlier.state.error:
            return None  # that class is red already, and the baseline would only break again
        if plan.reference or ci.switch("GRAPHGATE_BASELINE_ELSEWHERE"):
            return earlier
        name = self._suite.baseline
        of_baseline = plan.derive(
            request=replace(plan.request, out=self.path / "baseline"),
            variants=[self._suite.variants[name]],
            stands_alone=True,
        )
        needed = []
        for step in steps.planned(of_baseline, lambda step: step.compares)[name]:
            if self._is_compared(plan, step) and (asks is None or step in asks):
                needed.append(step)
        at_hand = earlier.listed if earlier else []
        if set(needed) <= set(at_hand):
            return earlier

        run = Run(of_baseline, {name: needed}, for_comparison=True)
        result = run.execute(self._deadline)
        _pass_on_a_signal(run)
        if result.verdict != "pass":
            _show(result, run)
            raise NoVerdictError(f"{self._variant} has no baseline: {result.reason}")
        _baselines[self._suite.path] = run.variant_folder(name)
        return _baselines[self._suite.path]

    def _is_compared(self, plan: Plan, step: str) -> bool:
        """Say whether the class's variant has this step, and has not turned its comparison off."""
        planned_eval = plan.of(self._variant).evals.get(step)
        if planned_eval and planned_eval.margin is None:
            return False
        return step in self.planned

    def do(self, names: list[str]) -> Result:
        """Ask these steps too, and judge all that the class has asked so far, as if that were all.

        Only whether the changed lines ran is left open, as a later test may run them.
        """
        run = self._run
        run.advance(self._deadline, more={self._variant: names})
        _pass_on_a_signal(run)
        if self._variant == self._suite.baseline:
            _baselines[self._suite.path] = run.variant_folder(self._variant)
        finished = run.manifest.model_copy(update={"unfinished": False, "change": None})
        return sentences.describe(verdict.judge(run.folder, finished))

    def say(self, text: str) -> None:
        self._run.progress.say(text)

    def close(self) -> Result | None:
        """Stop the server, write the reports, and return the verdict on the whole class.

        Returns None if no test asked for anything.
        """
        with self._exits:
            if not self._run.manifest.steps[self._variant]:
                return None
            self._run.advance(self._deadline)
            result = write_reports(self._run.folder)
            _show(result, self._run)
            _closed.append(self.path.absolute())
            return result


def _variable(name: str) -> str | None:
    """Read a variable of the environment. A workflow sets one that it has no value for to ""."""
    return os.environ.get(name) or None


def _deadline_of(request: Request) -> float | None:
    """Return the moment at which the test file must end: by the variable, the suite, or CI's."""
    allowed = replace(request, deadline=_variable("GRAPHGATE_DEADLINE")).seconds_allowed()
    if allowed:
        return _STARTED + allowed
    if ci.is_in_ci():
        return _STARTED + ci.STEP_DEADLINE_SECONDS
    return None


def _pass_on_a_signal(run: Run) -> None:
    """End the whole test file if a signal stopped this run, which has absorbed it."""
    if run.stopped and run.stopped.by_signal:
        raise KeyboardInterrupt


def _show(result: Result, run: Run) -> None:
    step_summary(markdown.summary(result))
    terminal.show_with_logs(result, run.folder)
