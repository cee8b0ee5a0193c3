"""The one runner: it holds a run folder, and takes each variant through its listed steps."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from graphgate.common import secrets
from graphgate.engine.settings import DEFINING, Settings
from graphgate.errors import GraphgateError, InputError, Place, Problem
from graphgate.launch import gpus
from graphgate.plan import Plan
from graphgate.reports import write_reports
from graphgate.runner import resuming
from graphgate.runner.launching import client_for
from graphgate.runner.manifest import make_manifest
from graphgate.runner.progress import Progress
from graphgate.runner.session import Session
from graphgate.runner.stopping import Stop, until_stopped
from graphgate.steps import all_steps
from graphgate.steps.step import Step
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder

Names = dict[str, list[str]]  # by variant: the names of what it is to do


class Run:
    def __init__(
        self, plan: Plan, out: Path, *, fast: bool = False, for_comparison: bool = False
    ) -> None:
        self.plan, self.folder, self.progress = plan, RunFolder(out), Progress()
        self._steps = all_steps()
        self.manifest = make_manifest(plan, self._steps, fast)
        self.manifest.for_comparison = for_comparison
        self.before_launching: Callable[[float | None], None] | None = None  # given the deadline
        self.stopped: Stop | None = None
        self._loop = asyncio.Runner()
        self._sessions: dict[str, Session] = {}

    def planned(self, wanted: Callable[[Step], bool] = lambda _: True) -> Names:
        """All that the plan asks of each variant, in these kinds of step."""
        found: Names = {name: [] for name in self.plan.variants}
        for name, variant in self.plan.variants.items():
            for step in filter(wanted, self._steps):
                found[name] += step.planned(self.plan.of(name), variant)
        return found

    @property
    def launches(self) -> int:
        return sum(session.launcher.launches for session in self._sessions.values())

    def corner(self, name: str) -> VariantFolder:
        return VariantFolder(self.folder, self.manifest, name)

    def execute(
        self,
        names: Names,
        deadline: float | None = None,
        resume: bool = False,
        borrowed: VariantFolder | None = None,
    ) -> Result:
        """Do each variant's steps, and write the reports however that ends."""
        with self.opened(names, resume, borrowed):
            self.advance(deadline)
            result = write_reports(self.folder)
        self.progress.say(f"run folder: {self.folder.path}")
        return result

    @contextlib.contextmanager
    def opened(
        self, names: Names, resume: bool = False, borrowed: VariantFolder | None = None
    ) -> Iterator[None]:
        """Hold the folder, and start it off. Raises InputError if it is not ours to use."""
        self.manifest.steps, self.manifest.borrowed = names, borrowed is not None
        with self._loop, self.folder.locked():
            if self.plan.base_url:
                self._loop.run(self._identify(self.plan.base_url))
            if self.folder.holds_a_run:
                self._check_resumable(resume)
            self.folder.remove_reports()
            if self.plan.reference:
                self.folder.save_reference(self.plan.reference)
            if borrowed:
                borrowed.run.copy_to(self.folder.borrowed, [borrowed.name])
            for note in self.manifest.notes:
                self.progress.say(f"note: {note}")
            for name in names:
                self._sessions[name] = Session(self.plan.of(name), self.corner(name), self.progress)
            start = self._loop.get_loop().create_task
            preparing = [start(step.prepare(self.plan, self.folder)) for step in self._steps]
            try:
                yield
            finally:
                self._loop.run(self._close(preparing))

    def advance(self, deadline: float | None, *, keep_servers: bool = False) -> None:
        """Do what the manifest lists by now. A test class calls this for each of its tests."""
        self.folder.save_manifest(self.manifest)
        if work := self.before_launching:
            self.before_launching = None
            work(deadline)
        if not self.stopped:
            with self.progress.shown():
                self.stopped = self._loop.run(until_stopped(self._all(keep_servers), deadline))
        for session in self._sessions.values():
            session.corner.state.stopped = self.stopped.why if self.stopped else None
            session.corner.save()

    def raise_if_stopped(self) -> None:
        """For a tool that would otherwise go on to its next launch after Ctrl-C."""
        if self.stopped:
            raise GraphgateError(self.stopped.why)

    def _check_resumable(self, resume: bool) -> None:
        place = Place(self.folder.path)
        if not resume:
            fix = "add --resume, or use another --out"
            raise InputError(Problem("already holds a run", place, fix))
        for name in resuming.take_up(self.folder, self.manifest):
            self.progress.say(f"{name}: its flags have changed, so it is asked afresh")

    async def _identify(self, base_url: str) -> None:
        """Record what is really being tested. If nothing answers, the session will say so."""
        (variant,), settings = self.plan.variants.values(), self.manifest.settings
        plan, client = self.plan.of(variant.name), client_for(base_url, variant)
        try:
            info = await asyncio.wait_for(client.connect(plan.model), 5)
        except TimeoutError:
            return
        finally:
            await client.close()
        served = secrets.hide(info.model)
        settings.versions["sglang"], settings.served_model = info.version, served
        live = info.settings(
            [*DEFINING, "model-path", "revision", *variant.args, *variant.expect.settings]
        )
        self.manifest.servers[variant.name] = secrets.hide_in(live)
        if info.model not in (plan.model, plan.suite.spec.model):
            self.manifest.notes.append(f"the server answers as {served}, not {settings.model}")

    async def _all(self, keep_servers: bool) -> None:
        needs = {}
        for name, session in self._sessions.items():
            is_placed = Settings(session.variant.args, session.variant.env).picks_own_gpus
            needs[name] = 0 if is_placed else self.plan.of(name).gpus(session.variant)
        pool = gpus.Pool(list(needs.values()))
        tasks = []
        for name, count in needs.items():
            tasks.append(asyncio.create_task(self._one(name, pool, count, keep_servers)))
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            await _cancel(tasks)

    async def _one(self, name: str, pool: gpus.Pool, count: int, keep_server: bool) -> None:
        session, baseline = self._sessions[name], self._sessions.get(self.plan.suite.baseline)
        async with pool.lease(count) as placement:
            try:
                await session.do(self._steps, baseline, placement)
                if not keep_server:
                    await session.launcher.stop(gently=not session.corner.state.error)
            finally:
                if not keep_server:
                    await session.launcher.stop()
            if not keep_server:
                await session.launcher.wait_released()

    async def _close(self, preparing: list[asyncio.Task[None]]) -> None:
        try:
            await _cancel(preparing)
        finally:
            for step in self._steps:
                await step.close()
            for session in self._sessions.values():
                await session.launcher.stop()


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    """Let them clean up, and raise what any of them has raised."""
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    for task in tasks:
        if not task.cancelled():
            task.result()
