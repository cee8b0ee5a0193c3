"""A run: its folder, and what its variants share."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphgate import files
from graphgate.engine.settings import Settings
from graphgate.errors import GraphgateError, InputError, Place, Problem
from graphgate.judge.results import Result
from graphgate.launch import gpus
from graphgate.preflight import Checked
from graphgate.preflight.registered import regression_file
from graphgate.questions import images
from graphgate.questions.columns import Question
from graphgate.questions.grader import Grader
from graphgate.reports import write_reports
from graphgate.runner import regressions
from graphgate.runner.manifest import make_manifest, question_record
from graphgate.runner.progress import Progress
from graphgate.runner.session import Session, client_for
from graphgate.runner.stopping import until_stopped
from graphgate.store import records
from graphgate.store.folder import RunFolder, differences
from graphgate.store.records import Baseline, RegressionRun
from graphgate.suite.load import Variant
from graphgate.suite.schema import Expect


class Run:
    def __init__(
        self, checked: Checked, out: Path, *, fast: bool = False, aim: str | None = None
    ) -> None:
        """`aim` names the variant whose probes every other variant is to answer."""
        self.checked, self.folder, self.aim = checked, RunFolder(out), aim
        self.manifest = make_manifest(checked, fast)
        self.progress, self.grader = Progress(), Grader()
        self.stopped: str | None = None  # why it ended early
        self.baseline_probed = asyncio.Event()
        self._regressions: dict[tuple[str, str], RegressionRun] = {}
        if checked.plan.suite.baseline not in checked.plan.variants:
            self.baseline_probed.set()

    def usual_steps(self, variant: Variant) -> list[str]:
        plan, spec = self.checked.plan, self.checked.plan.suite.spec
        return [
            *([records.FEATURES] if variant.expect != Expect() else []),
            *([records.PROBES] if plan.probes else []),
            *plan.evals,
            *([records.LONG_PROMPTS] if spec.long_prompts else []),
            *([records.LARGEST_IMAGE] if spec.largest_image else []),
        ]

    @contextlib.contextmanager
    def opened(self, steps: dict[str, list[str]], resume: bool = False) -> Iterator[None]:
        """Hold the folder, and write the manifest. Raises InputError if it is not ours to use."""
        self.manifest.steps = steps
        with self.folder.locked():
            if self.folder.holds_a_run:
                self._check_resumable(resume)
            for name, chosen in self.checked.questions.items():
                self.folder.save_questions(name, [question_record(q) for q in chosen.questions])
            if self.checked.reference:
                self.folder.save_reference(self.checked.reference)
            self.folder.save_manifest(self.manifest)
            for report in self.folder.reports():  # a killed run must not leave an old verdict
                report.unlink(missing_ok=True)
            for note in self.manifest.notes:
                self.progress.say(f"note: {note}")
            yield

    def _check_resumable(self, resume: bool) -> None:
        place = Place(self.folder.path)
        if not resume:
            raise InputError(
                Problem("already holds a run", place, "add --resume, or use another --out")
            )
        then, now = (
            m.settings.model_dump()
            | {"variants run": m.steps, "launched by graphgate": not m.base_url}
            for m in (self.folder.manifest(), self.manifest)
        )
        if found := differences(then, now):
            message = "can't be resumed, as these differ (then against now):\n  " + "\n  ".join(
                found
            )
            raise InputError(Problem(message, place, "restore them, or use another --out"))

    def execute(
        self,
        steps: dict[str, list[str]],
        deadline: float | None = None,
        resume: bool = False,
        borrowed: Baseline | None = None,
    ) -> Result:
        """Do each variant's steps, and write the reports however that ends."""
        if base_url := self.checked.plan.base_url:
            asyncio.run(self._identify(base_url))
        with self.opened(steps, resume), self.progress.shown():
            sessions = [Session(self, self.checked.plan.variants[name]) for name in steps]
            if borrowed:
                self.folder.borrow_baseline(borrowed)
            self.stopped = asyncio.run(until_stopped(self._all(sessions), deadline))
            result = self.finish(sessions)
        self.progress.say(f"run folder: {self.folder.path}")
        return result

    def raise_if_stopped(self) -> None:
        """For a tool that would otherwise go on to its next launch after Ctrl-C."""
        if self.stopped:
            raise GraphgateError(self.stopped)

    def finish(self, sessions: list[Session]) -> Result:
        for session in sessions:
            session.state.stopped = self.stopped
            session.save()
        return write_reports(self.folder)

    async def _identify(self, base_url: str) -> None:
        """Record what is really being tested. If nothing answers, the session will say so."""
        plan, settings = self.checked.plan, self.manifest.settings
        client = client_for(base_url, next(iter(plan.variants.values())))
        try:
            info = await asyncio.wait_for(client.connect(plan.model), 5)
        except TimeoutError:
            return
        finally:
            await client.close()
        settings.versions["sglang"], settings.served_model = info.version, info.model
        if info.model not in (plan.model, settings.model):
            self.manifest.notes.append(f"the server answers as {info.model}, not {settings.model}")

    async def _all(self, sessions: list[Session]) -> None:
        plan = self.checked.plan
        needs = [
            0 if Settings(s.variant.args, s.variant.env).picks_own_gpus else plan.gpus(s.variant)
            for s in sessions
        ]
        pool = gpus.Pool(needs)
        warming = asyncio.create_task(self.warm_up())
        tasks = [
            asyncio.create_task(self._one(s, pool, n)) for s, n in zip(sessions, needs, strict=True)
        ]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            for task in (warming, *tasks):
                task.cancel()
            await asyncio.wait([warming, *tasks])
            await self.grader.close()
        for task in tasks:
            if not task.cancelled():
                task.result()

    async def _one(self, session: Session, pool: gpus.Pool, count: int) -> None:
        async with pool.lease(count) as session.placement:
            try:
                await session.do(self.manifest.steps[session.variant.name])
            finally:
                if session.variant.name == self.checked.plan.suite.baseline:
                    self.baseline_probed.set()
                await session.stop()
            await session.wait_released()

    async def warm_up(self) -> None:
        """While the server loads, start the grader and convert the images."""
        with contextlib.suppress(Exception):  # whatever is wrong, the real request will meet it too
            for chosen in self.checked.questions.values():
                await self.grader.grade(chosen.benchmark.kind, chosen.protocol, "", "A", None)
            for name, chosen in self.checked.questions.items():
                for question in chosen.questions:
                    if question.images:
                        await asyncio.to_thread(self._prepare, name, question)

    async def content(self, name: str, question: Question) -> Any:
        chosen = self.checked.questions[name]
        if not question.images:
            return chosen.content(question)
        await asyncio.to_thread(self._prepare, name, question)
        return await asyncio.to_thread(chosen.content, question)

    def _prepare(self, name: str, question: Question) -> None:
        chosen = self.checked.questions[name]
        for blob, (sent, _) in zip(question.images, chosen.images_of(question), strict=True):
            if not (path := self.folder.thumbnail(blob.digest)).exists():
                files.write_atomic(path, images.thumbnail(sent))

    async def regression(self, name: str, variant: Variant) -> RegressionRun:
        """Each file runs once for each copy of SGLang, however many variants it is paired with."""
        plan, key = self.checked.plan, (name, variant.env.get("PYTHONPATH", ""))
        if key not in self._regressions and (path := regression_file(name, plan.suite.path)):
            self._regressions[key] = await regressions.run_file(
                path, variant.env, plan.working_folder
            )
        return self._regressions[key]
