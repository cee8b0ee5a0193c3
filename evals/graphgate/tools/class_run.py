"""The run behind one test class. It is an ordinary run, to which each test adds its steps."""

import contextlib
import os
import time
from pathlib import Path

from graphgate import secrets, verdict
from graphgate.errors import GraphgateError
from graphgate.plan import Plan
from graphgate.preflight import preflight
from graphgate.reports import append_step_summary, sentences, write_reports
from graphgate.runner.run import Run
from graphgate.runner.stopping import before_deadline
from graphgate.steps.probes.records import PROBES
from graphgate.store.corner import Corner
from graphgate.store.result import VariantResult
from graphgate.suite.load import Suite
from graphgate.tools import other_build, running
from graphgate.tools.other_build import Sides
from graphgate.tools.trials import with_variant

_STARTED = time.monotonic()  # a deadline covers the whole file, not each class
_baselines: dict[Path, Corner] = {}  # by suite, for the classes that run later


class NoVerdictError(GraphgateError):
    """The test could not be judged. To unittest this is an error, not a failure."""


def switch(*names: str) -> bool:
    return any(os.environ.get(name, "").lower() in ("1", "true", "yes") for name in names)


def _needs_the_baseline(plan: Plan) -> list[str]:
    """The steps that would have no evidence without it."""
    if plan.reference:
        return []
    names = [name for name, planned in plan.evals.items() if planned.spec.threshold is None]
    if plan.known_answers:
        return names
    compared = [name for name, own in plan.evals.items() if own.spec.scoring == "likelihood"]
    return list(dict.fromkeys([*([PROBES] if plan.probes else []), *compared, *names]))


class ClassRun:
    def __init__(self, name: str, suite: Suite, suite_as_written: str, variant: str) -> None:
        secrets.learn_environment(os.environ)
        self._suite, self._variant = suite, variant
        given = os.environ.get("GRAPHGATE_DEADLINE")
        allowed = running.duration(given) if given else suite.spec.deadline
        self._deadline = _STARTED + allowed if allowed else None
        recorded = os.environ.get("GRAPHGATE_REFERENCE")
        reference = Path(recorded) if recorded else None
        sides = Sides.of(None, os.environ.get("GRAPHGATE_AGAINST") or None, None)
        plan = before_deadline(
            lambda: preflight(
                suite.path,
                variants=[variant],
                reference=reference,
                build=sides.engine,
                has_other_side=bool(sides.against),
            ),
            self._deadline,
        )
        self.path = Path(os.environ.get("GRAPHGATE_OUT") or running.new_folder(suite.path)) / name
        borrowed = None
        if variant != suite.baseline:
            lent = _baselines[suite.path].listed if suite.path in _baselines else []
            needed = [] if sides.against else _needs_the_baseline(plan.of(variant))
            if set(needed) - set(lent):
                self._run_the_baseline(plan, needed)
            borrowed = _baselines.get(suite.path)
        self._run = Run(plan, self.path, fast=switch("GRAPHGATE_FAST"))
        if sides.against:
            other_build.hold_against(self._run, sides.against)
        self.planned = self._run.planned()[variant]
        by_name = not suite_as_written.endswith((".yaml", ".yml"))
        self._run.manifest.suite = suite_as_written if by_name else os.path.relpath(suite.path)
        self._run.manifest.unfinished = True
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(self._run.opened({variant: []}, borrowed=borrowed))

    def _run_the_baseline(self, plan: Plan, names: list[str]) -> None:
        name = self._suite.baseline
        run = Run(
            with_variant(plan, self._suite.variants[name]),
            self.path / "baseline",
            for_comparison=True,
        )
        result = run.execute({name: names}, self._deadline)
        if result.verdict != "pass":
            raise NoVerdictError(result.reason)
        _baselines[self._suite.path] = run.corner(name)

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
                append_step_summary(write_reports(run.folder))
