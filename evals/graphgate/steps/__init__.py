"""The kinds of check, one folder each. docs/development.md says how to add one."""

from collections.abc import Callable

from graphgate.plan.outline import Outline
from graphgate.steps.evals import Evals
from graphgate.steps.features import Features
from graphgate.steps.fields import Fields
from graphgate.steps.memory import LargestImageStep, LongPromptsStep, Throughput
from graphgate.steps.parsers import Parsers
from graphgate.steps.probes import Probes
from graphgate.steps.regressions import Regressions
from graphgate.steps.step import Prerequisite, Step
from graphgate.steps.without_logprobs import WithoutLogprobs
from graphgate.suite.schema import Expect

Names = dict[str, list[str]]  # by variant: the names of what it is to do


def all_steps() -> list[Step]:
    """Return every step, in a variant's order: the cheap first, and what may kill it last."""
    return [
        Regressions(),
        Features(),
        Parsers(),
        Probes(),
        WithoutLogprobs(),
        Fields(),
        Evals("likelihood"),
        Evals("answer"),
        LongPromptsStep(),
        Throughput(),
        LargestImageStep(),
    ]


def prerequisites(expect: Expect) -> list[Prerequisite]:
    """Return what a server needs for all that a variant expects to be proved."""
    needed = []
    for step in all_steps():
        for prerequisite in step.prerequisites():
            if getattr(expect, prerequisite.key):
                needed.append(prerequisite)
    return needed


def planned(plan: Outline, wanted: Callable[[Step], bool] = lambda _: True) -> Names:
    """Return all that the plan asks of each variant, in the steps that are wanted."""
    steps = [step for step in all_steps() if wanted(step)]
    names: Names = {}
    for name, variant in plan.variants.items():
        names[name] = []
        for step in steps:
            names[name] += step.planned(plan.of(name), variant)
    return names
