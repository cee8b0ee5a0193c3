"""The login node's end of a variant's Slurm job: submits it, follows it, and cancels it."""

import asyncio
import contextlib
import pickle
from collections.abc import Callable

from graphgate.common import secrets
from graphgate.errors import ServerError
from graphgate.launch import slurm
from graphgate.plan import Plan, jobs
from graphgate.runner.job import Orders
from graphgate.store.variant_folder import VariantFolder

_LONGEST_PAUSE = 10  # seconds between two questions to Slurm
_CANCEL_SECONDS = 90
_ENDINGS = {
    "PREEMPTED": "was preempted",
    "NODE_FAIL": "lost a node",
    "TIMEOUT": "reached its time limit",
    "CANCELLED": "was cancelled",
    "OUT_OF_MEMORY": "ran out of the memory that Slurm gave it",
}


class VariantJob:
    def __init__(self, plan: Plan, folder: VariantFolder, say: Callable[[str], None]) -> None:
        self._plan, self._folder, self._say = plan, folder, say
        self._name = jobs.name(folder.run.path, folder.name)
        self._log = jobs.file(folder.run.path, folder.name, "log")
        self._orders = jobs.file(folder.run.path, folder.name, "plan")

    async def running(self) -> slurm.Job | None:
        """The job that is queued or running, which an earlier graphgate may have submitted."""
        job = await slurm.latest(self._name)
        return job if job and not job.has_ended else None

    async def submit(self) -> None:
        run, variant = self._folder.run.path.absolute(), self._plan.variants[self._folder.name]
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
        """Until it has ended. Raises ServerError if it did not get to its own end."""
        job, shown, pause = None, 0, 0.3
        while True:
            before = job
            with contextlib.suppress(ServerError):  # a controller that is down stops no job
                if not (job := await slurm.latest(self._name)) or job.has_ended:
                    break
            if job and job != before and job.state in ("PENDING", "RUNNING"):
                doing = "is queued" if job.state == "PENDING" else "runs on"
                self._say(f"{self._folder.name}: Slurm job {job.number} {doing} {job.where}")
            shown = self._show_log(shown)
            await asyncio.sleep(pause := min(_LONGEST_PAUSE, pause * 1.1))
        self._show_log(shown)
        self._take_over()
        if job and job.state != "COMPLETED":
            last = "".join(self._log_lines()[-1:])
            ending = _ENDINGS.get(job.state, f"ended as {job.state}: {last}")
            raise ServerError(f"its Slurm job {job.number} {ending}")

    async def cancel(self) -> None:
        """Waits for its end, so that nothing more is written to the run folder."""
        try:
            if job := await self.running():
                await slurm.cancel(job)
                async with asyncio.timeout(_CANCEL_SECONDS):
                    while await self.running():
                        await asyncio.sleep(0.3)
        except (ServerError, TimeoutError):
            self._say(f"its job may still be running. End it with: scancel --name {self._name}")
        self._take_over()

    def _take_over(self) -> None:
        self._orders.unlink(missing_ok=True)
        self._folder.reload()

    def _log_lines(self) -> list[str]:
        text = self._log.read_text(errors="replace") if self._log.exists() else ""
        return text.split("\n")[:-1]

    def _show_log(self, shown: int) -> int:
        lines = self._log_lines()
        for line in lines[shown:]:
            self._say(line)
        return len(lines)
