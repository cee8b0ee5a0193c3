"""What `graphgate plan` prints: each variant's commands, its job, and its expected time."""

import itertools
import shlex
from pathlib import Path
from typing import Any

from graphgate.common import secrets
from graphgate.plan import commands, jobs
from graphgate.plan.outline import Outline
from graphgate.preflight.timing.estimates import Estimates
from graphgate.reports import expected_time
from graphgate.suite.load import Variant


def of(outline: Outline, names: list[str], version: str | None) -> tuple[dict[str, Any], str]:
    """Describe a run of these variants, as JSON and as text.

    The JSON is a GitHub matrix, in which any key beside `include` would multiply the jobs.
    """
    estimates = Estimates(outline)
    rows = []
    paragraphs = []
    for name in names:
        launch, launch_text = _launch(outline.of(name), outline.variants[name], version)
        work, work_text = expected_time.of_variant(estimates, name)
        rows.append(launch | work)
        paragraphs.append(launch_text + work_text)
    paragraphs.append(expected_time.of_run(estimates, names))
    return {"include": rows}, "\n".join(paragraphs).rstrip()


def _launch(plan: Outline, variant: Variant, version: str | None) -> tuple[dict[str, Any], str]:
    """Describe how a variant would be launched on this version of SGLang, as JSON and as text."""
    hosts = [f"NODE-{number}" for number in range(len(plan.processes(variant)))]
    ports = itertools.count(30000, 1000)  # real ones are chosen at the launch
    processes = commands.of(plan, variant, hosts, lambda: next(ports), version)
    words = {process.name: secrets.hide_in(process.words) for process in processes}
    as_json = {"variant": variant.name, "command": words[processes[0].name]}
    if len(processes) > 1:
        as_json["processes"] = words
    text = ""
    if plan.slurm is not None:
        as_json["job"] = secrets.hide(jobs.script(plan, variant, Path("RUN")))
        text = f"# {variant.name}: its job, which launches what follows\n{as_json['job']}\n"
    for process in processes:
        title = variant.name
        if len(processes) > 1:
            title += f": {process.name}"
        variables = ""
        for name, value in secrets.hide_in(process.variant.env).items():
            variables += f"{name}={shlex.quote(value)} "
        text += f"# {title}\n{variables}{shlex.join(words[process.name])}\n"
    return as_json, text
