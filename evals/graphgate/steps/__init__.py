"""The kinds of check, one folder each. docs/development.md says how to add one."""

from collections.abc import Callable

from graphgate.plan import Plan
from graphgate.steps.evals import Evals
from graphgate.steps.features import Features
from graphgate.steps.memory import LargestImage, LongPrompts, Throughput
from graphgate.steps.probes import Probes
from graphgate.steps.regressions import Regressions
from graphgate.steps.step import Step
from graphgate.steps.without_logprobs import WithoutLogprobs

Names = dict[str, list[str]]  # by variant: the names of what it is to do


def all_steps() -> list[Step]:
    """In the order in which a variant takes them: the cheap first, and what may kill it last."""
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


def planned(plan: Plan, wanted: Callable[[Step], bool] = lambda _: True) -> Names:
    """All that the plan asks of each variant, in these kinds of step."""
    names: Names = {name: [] for name in plan.variants}
    for step in filter(wanted, all_steps()):
        for name, variant in plan.variants.items():
            names[name] += step.planned(plan.of(name), variant)
    return names
