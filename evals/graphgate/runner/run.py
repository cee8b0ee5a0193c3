"""The one runner: it holds a run folder, and takes each variant through its listed steps."""

import asyncio
import contextlib
from collections.abc import Iterator
from dataclasses import replace

from graphgate.engine.builds import Build
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.preflight.other_build import on_build
from graphgate.reports import sentences, write_reports
from graphgate.runner import answer_cache, inquiry, resuming, tasks, watching
from graphgate.runner.identifying import identify
from graphgate.runner.jobs import VariantJob
from graphgate.runner.manifest import make_manifest
from graphgate.runner.progress import Progress
from graphgate.runner.scheduling import Scheduler
from graphgate.runner.session import Session
from graphgate.runner.stopping import Stop, until_stopped
from graphgate.steps import Names, all_steps, planned
from graphgate.store.folder import RunFolder
from graphgate.store.result import Result
from graphgate.store.variant_folder import VariantFolder


class Run:
    """One run of a plan. Call `execute`, or else call `advance` while it is `opened`."""

    def __init__(
        self,
        plan: Plan,
        names: Names | None = None,
        *,
        baseline: VariantFolder | None = None,
        for_comparison: bool = False,
        prefix: str = "",
        beside: "Run | None" = None,
    ) -> None:
        """Describe the run. Nothing is written or launched yet.

        Args:
            plan: What to launch and ask.
            names: The steps to ask of each variant. By default, all that the plan has.
            baseline: The baseline's answers, borrowed from another run.
            for_comparison: Others will be compared with this run, so it never stops early.
            prefix: What each line of its progress begins with.
            beside: An open run, which will take this one's variants through their steps too.
        """
        self.plan = plan
        self.folder = RunFolder(plan.request.folder)
        self.manifest = make_manifest(plan, names or planned(plan), for_comparison, bool(baseline))
        self.progress: Progress = Progress(prefix, beside.progress if beside else None)
        self.stopped: Stop | None = None
        self._baseline = baseline
        self._steps = all_steps()
        self._beside = beside
        self._loop: asyncio.Runner = beside._loop if beside else asyncio.Runner()
        self._has_other_side = False  # whether the other build's answers have been seen to
        self._sessions: dict[str, Session] = {}

    @property
    def launches(self) -> int:
        """How many servers it has launched."""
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

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """Hold the folder, and start it off. Raises InputError if it is not ours to use.

        On leaving, every server is stopped.
        """
        with contextlib.nullcontext() if self._beside else self._loop, self.folder.locked():
            if self.plan.base_url:
                self._loop.run(identify(self.plan, self.plan.base_url, self.manifest))
            if self.folder.holds_a_run:
                self._resume()
            self._store_inputs()
            for note in self.manifest.notes:
                self.progress.say(f"note: {note}")
            for name, folder in VariantFolder.all_in(self.folder, self.manifest).items():
                self._sessions[name] = Session(self.plan.of(name), folder, self.progress)
            loop = self._loop.get_loop()
            preparing = []
            for step in self._steps:
                preparing.append(loop.create_task(step.prepare(self.plan, self.folder)))
            try:
                yield
            finally:
                self._loop.run(self._close(preparing))

    def advance(self, deadline: float | None, more: Names | None = None) -> None:
        """Do what is listed. Each test of a class adds `more`, and leaves the servers running."""
        for variant, names in (more or {}).items():
            listed = self.manifest.steps[variant]
            for name in names:
                if name not in listed:
                    listed.append(name)
        self.manifest.unfinished = bool(more)
        self.folder.save_manifest(self.manifest)
        against = None if self._has_other_side else self.plan.builds.against
        self._has_other_side = True
        if isinstance(against, Build) and self.manifest.only_the_change:
            self._advance_beside(against, deadline)
            return
        if isinstance(against, RunFolder):
            against.copy_to(self.folder.against, against.manifest().steps)
        elif against:
            with self._run_on(against) as other:
                other.advance(deadline)
            self.stopped = other.stopped
        if not self.stopped:
            self._follow(self._scheduler(), deadline, keep_servers=bool(more))
        self._save_ending()

    def explain(self, result: Result, deadline: float | None) -> bool:
        """Look for the cause of the first fail, and return whether anything more was stored."""
        name = sentences.culprit(result)
        if self.stopped or not name or result.verdict != "fail":
            return False
        folder = self._sessions[name].folder
        before = folder.state.model_copy()
        work = inquiry.explain(self.plan, folder, result.variants[name], self.progress)
        self._loop.run(until_stopped(work, deadline))
        return folder.state != before

    def _resume(self) -> None:
        """Take up the run that is in the folder. Raises InputError if its answers do not count."""
        for name in resuming.take_up(self.folder, self.manifest, self.plan):
            self.progress.say(f"{name}: its flags have changed, so it is asked afresh")
            if self.plan.slurm is not None:  # its job may have outlived the last run
                job = VariantJob(self.plan.of(name), self.variant_folder(name), self.progress.say)
                self._loop.run(job.cancel())
                self.variant_folder(name).set_aside()

    def _store_inputs(self) -> None:
        """Copy in all that the judge will need beside the answers, and remove older reports."""
        self.folder.remove_reports()
        if self.plan.reference:
            self.folder.save_reference(self.plan.reference)
        if self.plan.builds.change:
            self.folder.save_change(self.plan.builds.change)
        if self._baseline:
            self._baseline.run.copy_to(self.folder.borrowed, [self._baseline.name])

    def _scheduler(self, other_build: Scheduler | None = None) -> Scheduler:
        return Scheduler(self.plan, self._sessions, self._steps, self.progress.say, other_build)

    def _follow(self, scheduler: Scheduler, deadline: float | None, *, keep_servers: bool) -> None:
        with self.progress.shown():
            self.stopped = self._loop.run(scheduler.run(deadline, keep_servers=keep_servers))

    def _save_ending(self) -> None:
        for session in self._sessions.values():
            session.folder.state.stopped = self.stopped.why if self.stopped else None
            session.folder.save()

    def _advance_beside(self, build: Build, deadline: float | None) -> None:
        """Ask both builds at once, so that no core waits for the other build's last server."""
        with self._run_on(build, beside=self) as other:
            other.folder.save_manifest(other.manifest)
            theirs = other._scheduler()
            self._follow(self._scheduler(theirs), deadline, keep_servers=False)
            if not theirs.ended.is_set():
                other.stopped = self.stopped
            other._save_ending()
            self._save_ending()

    @contextlib.contextmanager
    def _run_on(self, build: Build, beside: "Run | None" = None) -> Iterator["Run"]:
        """Open the other build's run of the compared variants, with all that the cache has."""
        out = self.folder.against.path
        plan = self.plan.derive(
            request=replace(self.plan.request, out=out, resume=True, base_url=None),
            variants=[self.plan.variants[name] for name in self.plan.compared],
            stands_alone=True,
        )
        plan = on_build(plan, Builds(build))
        names = planned(plan, lambda step: step.compares or step.supporting or step.is_quick)
        prefix = f"on {build.record.ref}: "
        run = Run(plan, names, for_comparison=True, prefix=prefix, beside=beside)
        run.manifest.only_the_change = self.manifest.only_the_change
        run.manifest.only_models = self.manifest.only_models
        watching.hook_other_build(run.manifest, self.manifest, self.plan)
        with answer_cache.cached(run.folder, run.manifest, plan), run.opened():
            yield run
        if not (run.launches or run.stopped or plan.unsupported):
            run.progress.say("its answers are in the cache, so nothing was launched")

    async def _close(self, preparing: list[asyncio.Task[None]]) -> None:
        try:
            await tasks.cancel(preparing)
        finally:
            for step in self._steps:
                await step.close()
            for session in self._sessions.values():
                await session.launcher.stop()
