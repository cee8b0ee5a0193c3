"""The kinds of check, one folder each. docs/development.md says how to add one."""

from collections.abc import Callable

from graphgate.plan.outline import Outline
from graphgate.steps.evals import Evals
from graphgate.steps.features import Features
from graphgate.steps.memory import LargestImage, LongPrompts, Throughput
from graphgate.steps.probes import Probes
from graphgate.steps.regressions import Regressions
from graphgate.steps.step import Step
from graphgate.steps.without_logprobs import WithoutLogprobs

Names = dict[str, list[str]]  # by variant: the names of what it is to do


def all_steps() -> list[Step]:
    """Return every step, in a variant's order: the cheap first, and what may kill it last."""
    return [
        Regressions(),
        Features(),
        Probes(),
        WithoutLogprobs(),
        Evals("likelihood"),
        Evals("answer"),
        LongPrompts(),
        Throughput(),
        LargestImage(),
    ]


def planned(plan: Outline, wanted: Callable[[Step], bool] = lambda _: True) -> Names:
    """Return all that the plan asks of each variant, in the steps that are wanted."""
    steps = [step for step in all_steps() if wanted(step)]
    names: Names = {}
    for name, variant in plan.variants.items():
        names[name] = []
        for step in steps:
            names[name] += step.planned(plan.of(name), variant)
    return names
