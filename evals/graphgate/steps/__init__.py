"""The kinds of check, one folder each. docs/development.md says how to add one."""

from graphgate.steps.evals import Evals
from graphgate.steps.features import Features
from graphgate.steps.likelihood import Likelihood
from graphgate.steps.memory import LargestImage, LongPrompts, Throughput
from graphgate.steps.probes import Probes
from graphgate.steps.regressions import Regressions
from graphgate.steps.step import Step


def all_steps() -> list[Step]:
    """In the order in which a variant takes them: the cheap first, and what may kill it last."""
    return [
        Regressions(),
        Features(),
        Probes(),
        Likelihood(),
        Evals(),
        LongPrompts(),
        Throughput(),
        LargestImage(),
    ]
