"""Runs Slurm's own commands. Only squeue is asked about a job, as sacct needs a database."""

import asyncio
import os
import re
from dataclasses import dataclass

from graphgate.errors import ServerError

_ENDED = "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"


@dataclass(frozen=True)
class QueueEntry:
    """A job as squeue lists it."""

    number: int
    state: str
    where: str  # its nodes, or why it waits

    @property
    def has_ended(self) -> bool:
        return self.state in _ENDED.split()


@dataclass(frozen=True)
class Node:
    name: str
    address: str  # Slurm's name for a node need not resolve


async def _run(*command: str, given: str = "") -> str:
    """Run a command with `given` as its input, and return its output. Raises ServerError.

    It goes on through Ctrl-C, so that no job is left half submitted.
    """
    pipe = asyncio.subprocess.PIPE
    env = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    process = await asyncio.create_subprocess_exec(
        *command, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
    )
    talking = asyncio.ensure_future(process.communicate(given.encode()))
    try:
        output, complaint = await asyncio.shield(talking)
    finally:
        await talking
    if process.returncode:
        raise ServerError(f"{command[0]} failed: {' '.join(complaint.decode().split())}")
    return output.decode()


async def submit(script: str) -> int:
    """Submit a batch script, and return its job's number."""
    output = await _run("sbatch", "--parsable", given=script)  # NUMBER or NUMBER;CLUSTER
    return int(output.partition(";")[0])


async def latest(name: str) -> QueueEntry | None:
    """Return this user's newest job of that name, or None.

    Slurm forgets a job a few minutes after its end.
    """
    options = "--me", "--noheader", "--states=all", "--format=%i %T %R"
    listing = await _run("squeue", *options, f"--name={name}")
    jobs = []
    for line in listing.splitlines():
        number, state, where = line.split(" ", 2)
        jobs.append(QueueEntry(int(number), state, where))
    return max(jobs, key=lambda job: job.number, default=None)


async def cancel(job: QueueEntry) -> None:
    await _run("scancel", str(job.number))


async def own_nodes() -> list[Node]:
    """Return the nodes of the job that we run in. It runs us on the first."""
    hostnames = await _run("scontrol", "show", "hostnames")
    nodes = []
    for name in hostnames.split():
        description = await _run("scontrol", "show", "node", name)
        address = re.search(r"NodeAddr=(\S+)", description)
        nodes.append(Node(name, address[1] if address else name))
    return nodes


def on_node(node: Node, command: list[str]) -> list[str]:
    """Wrap a command so that it runs once, on this node of our job."""
    one_task = "--nodes=1", "--ntasks=1", "--overlap", "--export=ALL", "--unbuffered"
    return ["srun", *one_task, f"--nodelist={node.name}", *command]
