"""The commands for getting started."""

import os
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from graphgate.common import project
from graphgate.errors import InputError, Problem

if TYPE_CHECKING:
    from graphgate.model.traits import Traits

Listing = Literal["suites", "evals", "probes"]


def init(
    model: Annotated[str | None, Argument(help="A Hub id or a folder.")] = None,
    gpus: Annotated[int | None, Option(min=0, help="How many GPUs, if not this machine's.")] = None,
    nodes: Annotated[int, Option(min=1, help="How many Slurm nodes those GPUs are on.")] = 1,
    ci: Annotated[bool, Option("--ci", help="Set up /rerun-test in this repository.")] = False,
) -> None:
    """Write a preset, a suite and a test for a model, or a CI set-up. It never overwrites."""
    if not (model or ci):
        raise InputError(Problem("say what to set up", fix="give a model's name, or --ci"))
    if model:
        _init_model(model, gpus, nodes)
    if ci:
        _init_ci()


def _init_model(model: str, gpus: int | None, nodes: int) -> None:
    """Write a model's files, and say what was found, what to look at, and what to run next."""
    from graphgate.model import presets
    from graphgate.reports import terminal
    from graphgate.starters import write_new
    from graphgate.starters.model import start

    made = start(model, gpus, nodes)
    has_preset = presets.known_for(model)  # asked before a new one is written
    preset, *_ = write_new(made.files)
    where = "the CPU"
    if made.gpus:
        where = f"{made.gpus} GPUs" if made.gpus > 1 else "1 GPU"
    terminal.line(f"\n{model}: {_describe(made.traits)}. The suite runs on {where}.")
    if not has_preset:
        terminal.line(f"graphgate has no preset for it: check {preset} against its card.", "warn")
    if made.traits.weights is None:
        terminal.line("Its size is unknown. If it needs several GPUs, set `tp-size`.", "warn")
    if not made.has_test:
        advice = "For /rerun-test, add one there, named like `16-gpu`, and run `init` again."
        terminal.line(f"No runner in ci/runners.yaml has {made.gpus} GPUs. {advice}", "warn")
    if made.traits.has_own_code:
        terminal.line("The suite lets SGLang run the model's own Python files.", "warn")
    if made.why_no_twin:
        terminal.line(f"It has no tiny twin: {made.why_no_twin}.", "warn")
    if made.twin:
        terminal.line(f"Check its tiny twin first, with no GPU: graphgate run {made.twin}")
    if nodes > 1:
        terminal.line("Each variant is a Slurm job. Put your partition and account under `slurm`.")
    elif not made.runs_here:
        terminal.line("This machine lacks those GPUs, so here it can only be checked.")
    terminal.line(f"Next: graphgate {'run' if made.runs_here else 'check'} {made.name}")


def _describe(traits: "Traits") -> str:
    facts = ["reads images" if traits.sees_images else "takes only text"]
    if traits.experts:
        facts.append(f"has {traits.experts} experts")
    if traits.thinks:
        facts.append("thinks")
    if traits.context:
        facts.append(f"has a context of {traits.context:,} tokens")
    if traits.weights:
        facts.append(f"has about {traits.weights / 1e9:,.1f} GB of weights")
    return "; ".join(facts)


def _init_ci() -> None:
    """Write the workflows and what they need, and say what to do next."""
    from graphgate.reports import terminal
    from graphgate.starters import ci, write_new

    made = ci.set_up()
    write_new(made.files)
    runners = os.path.relpath(made.runners)
    install = os.path.relpath(made.install)
    nightly = os.path.relpath(made.nightly)
    source = ci.requirement()
    if source.startswith("/") or "file:" in source:
        advice = "Change that to a place that the runners can reach."
        terminal.line(f"\n{install} gets graphgate from {source}. {advice}", "warn")
    terminal.line(f"\nNext: check the runner labels in {runners}, and merge these files.")
    terminal.line(f"Then comment on a pull request: /rerun-test {made.first_test.name}")
    if made.on_each_change:
        on_each = os.path.relpath(made.on_each_change)
        terminal.line(f"{on_each} tests each pull request's changed lines, with no comment.")
    terminal.line(f"{nightly} runs once the repository variable GRAPHGATE_NIGHTLY is `true`.")


def schema(kind: Annotated[Literal["suite", "preset"], Argument()] = "suite") -> None:
    """Print the JSON Schema of a suite or a preset, for an editor."""
    from graphgate.suite import json_schema

    print(json_schema.text(kind), end="")


def list_names(kind: Annotated[Listing | None, Argument()] = None) -> None:
    """List the suites, evals and probes that there are."""
    from graphgate.questions import load
    from graphgate.reports import terminal

    if kind in (None, "suites"):
        terminal.table(["suite", "file"], sorted(project.named_suites().items()))
    if kind in (None, "evals"):
        terminal.table(["eval", "answers"], ([name, load.about(name)] for name in load.names()))
    if kind in (None, "probes"):
        from graphgate.steps import all_steps

        probes: dict[str, str] = {}
        for step in all_steps():
            probes |= step.catalogue()
        terminal.table(["probe", "finds"], probes.items())
