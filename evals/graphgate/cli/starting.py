"""The commands for getting started."""

import os
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from graphgate.common import project
from graphgate.errors import InputError, Problem

if TYPE_CHECKING:
    from graphgate.model.traits import Traits
    from graphgate.starters.model import Start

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
    from graphgate.reports import terminal
    from graphgate.starters import registered_tests, write_new
    from graphgate.starters.model import start

    made = start(model, gpus, nodes)
    runner = registered_tests.runner_for(made.root, made.gpus) if made.gpus else None
    write_new(made.files)
    cautions = list(made.cautions)
    if runner or not made.gpus:  # `check` would refuse a test that no runner can take
        write_new(registered_tests.of_suite(made.suite_file, made.root, runner))
    else:
        advice = "For /rerun-test, add one there, named like `16-gpu`, and run `init` again."
        cautions.append(f"No runner in ci/runners.yaml has {_hardware(made.gpus)}. {advice}")
    description = _describe(made.subject.traits)
    terminal.line(f"\n{model}: {description}. The suite runs on {_hardware(made.gpus)}.")
    for caution in cautions:
        terminal.line(caution, "warn")
    if nodes > 1:
        terminal.line("Each variant is a Slurm job. Put your partition and account under `slurm`.")
    _say_what_to_run(made)


def _say_what_to_run(made: "Start") -> None:
    """Print the next commands: the rehearsal, if the model has a twin, and then the run."""
    from graphgate.launch import gpus
    from graphgate.reports import terminal
    from graphgate.starters.model import why_no_twin

    name = made.subject.name
    if not made.gpus:
        terminal.line("To compare it with transformers, add `oracle: transformers` to the suite.")
        terminal.line(f"Next: graphgate run {name}")
        return
    why_not = why_no_twin(made.subject)
    if why_not:
        harm = "`--twin` can't rehearse this suite, because the model's twin can't be made"
        terminal.line(f"{harm}: {why_not.rstrip('.')}.", "warn")
        terminal.line(f"Next: graphgate check {name}")
    else:
        terminal.line(f"Next, with no GPU: graphgate run {name} --twin")
    where = ""
    if not made.subject.machine.per_node and made.gpus > len(gpus.visible()):
        where = f", on a machine with {_hardware(made.gpus)}"
    terminal.line(f"Then{where}: graphgate run {name}")


def _hardware(gpus: int) -> str:
    if not gpus:
        return "the CPU"
    return "1 GPU" if gpus == 1 else f"{gpus} GPUs"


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
