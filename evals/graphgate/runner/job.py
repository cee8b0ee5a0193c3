"""`python -m graphgate.runner.job ORDERS`: one variant's steps, inside its Slurm job.

It launches the server on the job's nodes, and stores the answers itself. So it needs neither the
login shell, nor a port that is open to it.
"""

import asyncio
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path

from graphgate.common import secrets
from graphgate.errors import GraphgateError
from graphgate.launch import slurm
from graphgate.plan import Plan
from graphgate.preflight.evals import load_questions
from graphgate.preflight.remarks import Remarks
from graphgate.runner.progress import Progress
from graphgate.runner.session import Session
from graphgate.runner.stopping import until_stopped
from graphgate.steps import all_steps
from graphgate.store.folder import RunFolder
from graphgate.store.variant_folder import VariantFolder


@dataclass(frozen=True)
class Orders:
    """What the login node leaves in a file for the job."""

    plan: Plan  # without its questions, whose images lie in a file of the login node's
    run: Path
    variant: str
    secrets: list[str]


def _with_questions(plan: Plan, folder: VariantFolder) -> Plan:
    """Load the plan's questions again, and see that they are those that the run began with."""
    remarks = Remarks()
    plan = plan.derive(questions=load_questions(plan, remarks, download=True))
    remarks.raise_problems()
    for name, record in folder.evals.items():
        if name in plan.evals and plan.questions[name].content_hash != record.content_hash:
            raise GraphgateError(f"the questions of {name} have changed since the run began")
    return plan


async def _work(orders: Orders) -> None:
    run = RunFolder(orders.run)
    folder = VariantFolder(run, run.manifest(), orders.variant)
    nodes = await slurm.own_nodes()
    session = Session(_with_questions(orders.plan, folder), folder, Progress(), nodes)
    steps = all_steps()
    try:
        await session.do_and_stop(steps, None, {})
    finally:
        for step in steps:
            await step.close()


def main() -> None:
    """Carry out the orders. The exit code is 0 unless the job was stopped, or broke."""
    file = Path(sys.argv[1])
    orders = pickle.loads(file.read_bytes())
    file.unlink()  # it holds the suite's secrets
    secrets.add(orders.secrets)
    try:
        stopped = asyncio.run(until_stopped(_work(orders), None))
    except GraphgateError as error:
        sys.exit(secrets.hide(str(error)))
    sys.exit(stopped.why if stopped else 0)


if __name__ == "__main__":
    main()
