"""Decides when and where each variant's session runs: on this machine, or as a Slurm job."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from graphgate.errors import ServerError
from graphgate.launch import gpus
from graphgate.plan import Plan, sharing
from graphgate.runner import tasks
from graphgate.runner.jobs import VariantJob
from graphgate.runner.session import NeedsJobError, Session
from graphgate.runner.stopping import Stop, until_stopped
from graphgate.steps.step import Step


@dataclass(frozen=True)
class Scheduler:
    """Takes each session of a run through the steps, as many at once as there is room for."""

    plan: Plan
    sessions: Mapping[str, Session]  # by variant
    steps: list[Step]
    say: Callable[[str], None]
    other_build: "Scheduler | None" = None  # its sessions share this machine, and start first
    ended: asyncio.Event = field(default_factory=asyncio.Event)  # of one that is `other_build`

    async def run(self, deadline: float | None, *, keep_servers: bool) -> Stop | None:
        """Do all that is listed. Return why that was cut short, if it was."""
        if self.plan.slurm is None:
            return await until_stopped(self._all_here(keep_servers), deadline)
        # A lost login shell ends graphgate at once, and leaves the jobs for --resume to find.
        stopped = await until_stopped(self._all_in_jobs(), deadline, on_hangup=False)
        if stopped:
            jobs = [self._job(session) for session in self.sessions.values()]
            await asyncio.gather(*(job.cancel() for job in jobs))
        return stopped

    async def _all_here(self, keep_servers: bool) -> None:
        """Share this machine's GPUs among the sessions, or its cores if they are all twins."""
        shares = sharing.shares(self.plan, self.sessions)
        other = self.other_build
        if not other:
            await self._all_in(shares.pool(), shares.needs, keep_servers)
            return
        their_needs = sharing.shares(other.plan, other.sessions).needs
        pool = gpus.Pool([*their_needs.values(), *shares.needs.values()], shares.cores)
        for session in self.sessions.values():
            session.other_build_ended = other.ended
        theirs = other._all_in(pool, their_needs, keep_servers)
        await tasks.together([theirs, self._all_in(pool, shares.needs, keep_servers)])

    async def _all_in(self, pool: gpus.Pool, needs: dict[str, int], keep_servers: bool) -> None:
        """Run every session, in turns from this pool."""
        await tasks.together(self._here(name, pool, needs[name], keep_servers) for name in needs)
        self.ended.set()

    async def _here(self, name: str, pool: gpus.Pool, need: int, keep_server: bool) -> None:
        """Run one session when the pool has room for it, and then give that room back."""
        session = self.sessions[name]
        baseline = self.sessions.get(self.plan.suite.baseline)
        async with pool.lease(need) as placement:
            if keep_server:
                await session.do(self.steps, baseline, placement)
                return
            await session.do_and_stop(self.steps, baseline, placement)
            await session.launcher.wait_released()

    async def _all_in_jobs(self) -> None:
        await tasks.together(self._in_a_job(session) for session in self.sessions.values())

    async def _in_a_job(self, session: Session) -> None:
        """Follow the session's job. It is submitted only once a step needs the server."""
        job = self._job(session)
        try:
            if not await job.running():
                try:
                    await session.do(self.steps, None, {})
                    return
                except NeedsJobError:
                    await job.submit()
            await job.follow()
        except ServerError as error:
            session.give_up(error)
            session.folder.save()

    def _job(self, session: Session) -> VariantJob:
        return VariantJob(self.plan.of(session.folder.name), session.folder, self.say)
