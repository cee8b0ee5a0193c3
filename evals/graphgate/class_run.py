"""The run behind one test class: one server, kept up from test to test."""

import asyncio
import contextlib
import os
import time
import unittest
from collections.abc import Mapping
from pathlib import Path

from graphgate import api, secrets
from graphgate.errors import GraphgateError
from graphgate.judge.results import Check, VariantResult, worst
from graphgate.preflight import preflight
from graphgate.probes import measures
from graphgate.reports import append_step_summary
from graphgate.runner.run import Run
from graphgate.runner.session import Session
from graphgate.runner.stopping import INTERRUPTED, before_deadline, until_stopped
from graphgate.store import records
from graphgate.store.records import Baseline
from graphgate.suite.load import Suite

_STARTED = time.monotonic()  # a deadline covers the whole file, not each class
_baselines: dict[Path, Baseline] = {}  # by suite, for the classes that run later


class NoVerdictError(GraphgateError):
    """The test could not be judged. To unittest this is an error, not a failure."""


def switch(*names: str) -> bool:
    return any(os.environ.get(name, "").lower() in ("1", "true", "yes") for name in names)


class ClassRun:
    """Each test adds its own step, so one test alone costs only its own."""

    def __init__(self, name: str, suite: Suite, suite_as_written: str, variant_name: str) -> None:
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
                variants=[variant_name],
                reference=Path(reference) if reference else None,
            ),
            self._deadline,
        )
        out = Path(os.environ.get("GRAPHGATE_OUT") or api.new_folder(suite.path)) / name
        self._run = run = Run(checked, out, fast=switch("GRAPHGATE_FAST"))
        by_name = not suite_as_written.endswith((".yaml", ".yml"))
        run.manifest.suite = suite_as_written if by_name else os.path.relpath(suite.path)
        self._name = variant_name
        self._possible = run.usual_steps(variant := checked.plan.variants[variant_name])
        self._exits = contextlib.ExitStack()
        self._exits.enter_context(run.opened({variant_name: []}))
        self._loop = self._exits.enter_context(asyncio.Runner())
        self._session = Session(run, variant)
        self._warming = self._loop.get_loop().create_task(run.warm_up())
        if variant_name != suite.baseline and not (suite.spec.known_answers or checked.reference):
            self._bring_baseline(suite, out / "baseline")
        if variant_name != suite.baseline and suite.path in _baselines:
            run.folder.borrow_baseline(_baselines[suite.path])

    def _bring_baseline(self, suite: Suite, out: Path) -> None:
        if suite.path not in _baselines:
            run = Run(preflight(suite.path, variants=[suite.baseline], with_evals=False), out)
            result = run.execute({suite.baseline: [records.PROBES]}, self._deadline)
            if result.verdict != "pass":
                raise NoVerdictError(result.reason)
            replies = run.folder.variant(suite.baseline).probe_replies()
            _baselines[suite.path] = measures.as_baseline(suite.baseline, replies)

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
