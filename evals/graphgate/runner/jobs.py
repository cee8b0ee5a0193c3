"""The login node's end of a variant's Slurm job: submits it, follows it, and cancels it."""

import asyncio
import pickle
from collections.abc import Callable

from graphgate.common import secrets
from graphgate.errors import ServerError
from graphgate.launch import slurm
from graphgate.plan import Plan, jobs
from graphgate.runner.job import Orders
from graphgate.store.variant_folder import VariantFolder

_FIRST_PAUSE = 0.3  # seconds between two questions to Slurm
_LONGEST_PAUSE = 10
_CANCEL_SECONDS = 90
_DOINGS = {"PENDING": "is queued", "RUNNING": "runs on"}
_ENDINGS = {
    "PREEMPTED": "was preempted",
    "NODE_FAIL": "lost a node",
    "TIMEOUT": "reached its time limit",
    "CANCELLED": "was cancelled",
    "OUT_OF_MEMORY": "ran out of the memory that Slurm gave it",
}


class VariantJob:
    """One variant's job. While it runs, only the job writes to the variant's folder."""

    def __init__(self, plan: Plan, folder: VariantFolder, say: Callable[[str], None]) -> None:
        self._plan = plan
        self._folder = folder
        self._say = say
        self._name = jobs.name(folder.run.path, folder.name)
        self._log = jobs.file(folder.run.path, folder.name, "log")
        self._orders = jobs.file(folder.run.path, folder.name, "plan")
        self._lines_shown = 0  # of its log

    async def running(self) -> slurm.QueueEntry | None:
        """Find the job if it is queued or running. An earlier graphgate may have submitted it."""
        job = await slurm.latest(self._name)
        return job if job and not job.has_ended else None

    async def submit(self) -> None:
        """Write the job's orders, and submit it. Raises ServerError if sbatch refuses."""
        run = self._folder.run.path.absolute()
        variant = self._plan.variants[self._folder.name]
        plan = self._plan.derive(variants=[variant], questions={})
        self._orders.parent.mkdir(exist_ok=True)
        self._log.write_bytes(b"")
        self._orders.touch(0o600)
        self._orders.write_bytes(pickle.dumps(Orders(plan, run, variant.name, secrets.known())))
        try:
            await slurm.submit(jobs.script(plan, variant, run))
        except ServerError as error:
            self._orders.unlink()
            chosen = [f"--{key}={value}" for key, value in jobs.defaults(plan, variant).items()]
            if not chosen:
                raise
            advice = f"graphgate chose {' '.join(chosen)}, which options under `slurm` replace"
            raise ServerError(f"{error}. {advice}") from error

    async def follow(self) -> None:
        """Show the job's log until it ends. Raises ServerError if it did not get to its own end."""
        job = await self._wait_for_its_end()
        self._show_new_lines()
        self._take_over()
        if not job or job.state == "COMPLETED":
            return
        last_line = "".join(self._log_lines()[-1:])
        ending = _ENDINGS.get(job.state, f"ended as {job.state}: {last_line}")
        raise ServerError(f"its Slurm job {job.number} {ending}")

    async def cancel(self) -> None:
        """Cancel the job, and wait for its end, so that it writes no more to the run folder."""
        try:
            job = await self.running()
            if job:
                await slurm.cancel(job)
                async with asyncio.timeout(_CANCEL_SECONDS):
                    while await self.running():
                        await asyncio.sleep(_FIRST_PAUSE)
        except (ServerError, TimeoutError):
            self._say(f"its job may still be running. End it with: scancel --name {self._name}")
        self._take_over()

    async def _wait_for_its_end(self) -> slurm.QueueEntry | None:
        """Return the job as it ended, or None if Slurm has forgotten it."""
        last_seen = None
        pause = _FIRST_PAUSE
        while True:
            try:
                job = await slurm.latest(self._name)
            except ServerError:
                pass  # a controller that is down stops no job
            else:
                if not job or job.has_ended:
                    return job
                if job != last_seen and job.state in _DOINGS:
                    doing = f"{_DOINGS[job.state]} {job.where}"
                    self._say(f"{self._folder.name}: Slurm job {job.number} {doing}")
                last_seen = job
            self._show_new_lines()
            pause = min(_LONGEST_PAUSE, pause * 1.1)
            await asyncio.sleep(pause)

    def _take_over(self) -> None:
        """Read what the job stored, now that the folder is ours again."""
        self._orders.unlink(missing_ok=True)
        self._folder.reload()

    def _log_lines(self) -> list[str]:
        """Return the whole lines of the job's log."""
        if not self._log.exists():
            return []
        return self._log.read_text(errors="replace").split("\n")[:-1]

    def _show_new_lines(self) -> None:
        lines = self._log_lines()
        for line in lines[self._lines_shown :]:
            self._say(line)
        self._lines_shown = len(lines)
