"""What `graphgate plan` prints: each variant's commands, and its job."""

import itertools
import shlex
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.plan import commands, jobs
from graphgate.plan.outline import Outline
from graphgate.suite.load import Variant


def of(plan: Outline, variant: Variant, version: str | None) -> tuple[dict[str, Any], str]:
    """As JSON, and as text."""
    hosts = [f"NODE-{number}" for number in range(len(plan.processes(variant)))]
    listed = commands.of(plan, variant, hosts, itertools.count(30000, 1000).__next__, version)
    words = {one.name: secrets.hide_in(one.words) for one in listed}
    row, text = {"variant": variant.name, "command": words[listed[0].name]}, ""
    if len(listed) > 1:
        row["processes"] = words
    if plan.slurm is not None:
        row["job"] = secrets.hide(jobs.script(plan, variant, Path("RUN")))
        text = f"# {variant.name}: its job, which launches what follows\n{row['job']}\n"
    for one in listed:
        env = secrets.hide_in(one.variant.env)
        variables = "".join(f"{key}={shlex.quote(value)} " for key, value in env.items())
        title = f"{variant.name}: {one.name}" if len(listed) > 1 else variant.name
        text += f"# {title}\n{variables}{shlex.join(words[one.name])}\n"
    return row, text
