"""The one runner: it holds a run folder, and takes each variant through its listed steps."""

import asyncio
import contextlib
import os
from collections.abc import Coroutine, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.engine.builds import Build
from graphgate.engine.settings import Settings
from graphgate.errors import InputError, Problem, ServerError, suggest
from graphgate.launch import gpus
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.preflight.other_build import on_build
from graphgate.reports import sentences, write_reports
from graphgate.runner import answer_cache, inquiry, resuming
from graphgate.runner.jobs import VariantJob
from graphgate.runner.launching import client_for
from graphgate.runner.manifest import make_manifest
from graphgate.runner.progress import Progress
from graphgate.runner.session import NeedsJobError, Session
from graphgate.runner.stopping import Stop, until_stopped
from graphgate.steps import Names, all_steps, planned
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite import layout

_MOST_CORES = 4  # so that the servers fit the memory of a free CI runner


class Run:
    def __init__(
        self,
        plan: Plan,
        names: Names | None = None,
        *,
        baseline: VariantFolder | None = None,
        for_comparison: bool = False,
        prefix: str = "",
    ) -> None:
        """By default it asks all that the plan has. `baseline` is borrowed from another run.

        A run `for_comparison` is made for others to be compared with, and never stops early.
        """
        assert plan.request.out
        self.plan, self.folder = plan, RunFolder(Path(plan.request.out))
        self.manifest = make_manifest(plan, names or planned(plan), for_comparison, bool(baseline))
        self.progress, self._baseline = Progress(prefix), baseline
        self.stopped: Stop | None = None
        self._steps, self._loop = all_steps(), asyncio.Runner()
        self._other_build = plan.builds.against  # until its answers are in the folder
        self._sessions: dict[str, Session] = {}

    @property
    def launches(self) -> int:
        return sum(session.launcher.launches for session in self._sessions.values())

    def variant_folder(self, name: str) -> VariantFolder:
        return VariantFolder(self.folder, self.manifest, name)

    def execute(self, deadline: float | None = None, *, explain: bool = False) -> Result:
        """Do each variant's steps, and write the reports however that ends."""
        with self.opened():
            self.advance(deadline)
            result = write_reports(self.folder)
            if explain and self.explain(result, deadline):
                result = write_reports(self.folder)
        self.progress.say(f"run folder: {self.folder.path}")
        return result

    def explain(self, result: Result, deadline: float | None) -> bool:
        """Looks for the cause of the first fail. Returns whether anything more was stored."""
        name = sentences.culprit(result)
        if self.stopped or not name or result.verdict != "fail":
            return False
        folder = self._sessions[name].folder
        before = folder.state.model_copy()
        work = inquiry.explain(self.plan, folder, result.variants[name], self.progress)
        self._loop.run(until_stopped(work, deadline))
        return folder.state != before

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder, and start it off. Raises InputError if it is not ours to use."""
        with self._loop, self.folder.locked():
            if self.plan.base_url:
                self._loop.run(self._identify(self.plan.base_url))
            if self.folder.holds_a_run:
                for name in resuming.take_up(self.folder, self.manifest, self.plan):
                    self.progress.say(f"{name}: its flags have changed, so it is asked afresh")
                    if self.plan.slurm is not None:  # its job may have outlived the last run
                        self._loop.run(self._job(self.variant_folder(name)).cancel())
                        self.variant_folder(name).set_aside()
            self.folder.remove_reports()
            if self.plan.reference:
                self.folder.save_reference(self.plan.reference)
            if self.plan.builds.change:
                self.folder.save_change(self.plan.builds.change)
            if self._baseline:
                self._baseline.run.copy_to(self.folder.borrowed, [self._baseline.name])
            for note in self.manifest.notes:
                self.progress.say(f"note: {note}")
            for name, folder in VariantFolder.all_in(self.folder, self.manifest).items():
                self._sessions[name] = Session(self.plan.of(name), folder, self.progress)
            start = self._loop.get_loop().create_task
            preparing = [start(step.prepare(self.plan, self.folder)) for step in self._steps]
            try:
                yield
            finally:
                self._loop.run(self._close(preparing))

    def advance(self, deadline: float | None, more: Names | None = None) -> None:
        """Do what is listed. Each test of a class adds `more`, and leaves the servers running."""
        for variant, names in (more or {}).items():
            listed = self.manifest.steps[variant]
            listed += [name for name in dict.fromkeys(names) if name not in listed]
        self.manifest.unfinished = bool(more)
        self.folder.save_manifest(self.manifest)
        other, self._other_build = self._other_build, None
        if isinstance(other, RunFolder):
            other.copy_to(self.folder.against, other.manifest().steps)
        elif other:
            self._ask_other_build(other, deadline)
        if not self.stopped:
            with self.progress.shown():
                self.stopped = self._loop.run(self._until_stopped(bool(more), deadline))
        for session in self._sessions.values():
            session.folder.state.stopped = self.stopped.why if self.stopped else None
            session.folder.save()

    def _ask_other_build(self, build: Build, deadline: float | None) -> None:
        """Run the compared variants on the other build, unless the cache has their answers."""
        out = self.folder.against.path
        plan = self.plan.derive(
            request=replace(self.plan.request, out=out, resume=True, base_url=None),
            variants=[self.plan.variants[name] for name in self.plan.compared],
            stands_alone=True,
        )
        plan = on_build(plan, Builds(build))
        names = planned(plan, lambda step: step.compares or step.supporting or step.is_quick)
        run = Run(plan, names, for_comparison=True, prefix=f"on {build.record.ref}: ")
        run.manifest.only_the_change = self.manifest.only_the_change
        with answer_cache.cached(run.folder, run.manifest, plan), run.opened():
            run.advance(deadline)
        self.stopped = run.stopped
        if not (run.launches or run.stopped or plan.unsupported):
            run.progress.say("its answers are in the cache, so nothing was launched")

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
        self.manifest.servers[variant.name].settings = secrets.hide_in(info.lasting_settings())
        if not plan.request.suite and plan.model == "default":
            settings.model = served
            self.manifest.notes.append(f"asking {served}, the first model that the server lists")
        elif info.model not in (plan.model, plan.suite.spec.model):
            if len(info.listed) > 1 and (not plan.request.suite or not info.is_sglang):
                message = f"the server has several models, and {settings.model} is not one of them"
                raise InputError(
                    Problem(message, fix=f"--model: {suggest(plan.model, info.listed)}")
                )
            self.manifest.notes.append(f"the server answers as {served}, not {settings.model}")

    async def _until_stopped(self, keep_servers: bool, deadline: float | None) -> Stop | None:
        if self.plan.slurm is None:
            return await until_stopped(self._all(keep_servers), deadline)
        # A lost login shell ends graphgate at once, and leaves the jobs for --resume to find.
        stopped = await until_stopped(self._all_in_jobs(), deadline, on_hangup=False)
        if stopped:
            await asyncio.gather(*(self._job(s.folder).cancel() for s in self._sessions.values()))
        return stopped

    def _job(self, folder: VariantFolder) -> VariantJob:
        return VariantJob(self.plan.of(folder.name), folder, self.progress.say)

    async def _all_in_jobs(self) -> None:
        await _together(self._in_a_job(session) for session in self._sessions.values())

    async def _in_a_job(self, session: Session) -> None:
        job = self._job(session.folder)
        try:
            if not await job.running():
                try:
                    return await session.do(self._steps, None, {})
                except NeedsJobError:
                    await job.submit()
            await job.follow()
        except ServerError as error:
            session.give_up(error)
            session.folder.save()

    async def _all(self, keep_servers: bool) -> None:
        needs, cores = {}, self._cores()
        for name, session in self._sessions.items():
            flags = Settings(session.variant.args, session.variant.env)
            needs[name] = 0 if flags.picks_own_gpus else self.plan.of(name).gpus(session.variant)
            ranks = flags.ranks * len(layout.servers(session.variant.args))
            needs[name] = min(ranks, cores) if cores else needs[name]
        pool = gpus.Pool(list(needs.values()), cores)
        await _together(self._one(name, pool, needs[name], keep_servers) for name in needs)

    def _cores(self) -> int:
        """A tiny model's rank uses one core. Checks of time and memory need the machine alone."""
        spec = self.plan.suite.spec
        are_twins = all(self.plan.of(name).twin for name in self._sessions)
        if spec.long_prompts or spec.largest_image or not are_twins:
            return 0
        return min(len(os.sched_getaffinity(0)), _MOST_CORES)

    async def _one(self, name: str, pool: gpus.Pool, count: int, keep_server: bool) -> None:
        session, baseline = self._sessions[name], self._sessions.get(self.plan.suite.baseline)
        async with pool.lease(count) as placement:
            if keep_server:
                await session.do(self._steps, baseline, placement)
                return
            try:
                await session.do(self._steps, baseline, placement)
                await session.launcher.stop(gently=not session.folder.state.error)
            finally:
                await session.launcher.stop()
            await session.launcher.wait_released()

    async def _close(self, preparing: list[asyncio.Task[None]]) -> None:
        try:
            await _cancel(preparing)
        finally:
            for step in self._steps:
                await step.close()
            for session in self._sessions.values():
                await session.launcher.stop()


async def _together(works: Iterable[Coroutine[Any, Any, None]]) -> None:
    tasks = list(map(asyncio.create_task, works))
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_EXCEPTION)
    finally:
        await _cancel(tasks)


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    """Let them clean up, and raise what any of them has raised."""
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    for task in tasks:
        if not task.cancelled():
            task.result()
