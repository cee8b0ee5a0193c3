"""Is there such a twin, and can the oracle be asked?"""

from graphgate.engine import flags
from graphgate.errors import Problem
from graphgate.launch import twins
from graphgate.launch.forks import FORKS
from graphgate.launch.process import warm_up
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks


def check(plan: Outline, remarks: Remarks, *, to_run: bool) -> None:
    spec, place = plan.suite.spec, plan.suite.place
    problems = remarks.problems
    command = flags.command(plan.launcher, plan.model, {}, ())
    is_forked = any(FORKS.suits(command, variant.env) for variant in plan.variants.values())
    if to_run and is_forked and not (plan.base_url or problems):
        warm_up(plan.packages)  # it imports while the rest is checked
    if not (to_run or twins.has_torch(plan.packages)):
        if spec.oracle or plan.twin:
            remarks.unchecked.append(f"the twin and the oracle, as {twins.NEEDS_TORCH}")
    elif plan.twin and (why_not := twins.make(plan.twin, plan.packages)):
        problems.append(Problem(f"{spec.model} can't be made: {why_not}", place("model")))
    elif spec.oracle and not twins.has_torch(plan.packages):
        problems.append(Problem(f"the oracle can't run: {twins.NEEDS_TORCH}", place("oracle")))
    if spec.oracle and not plan.probes:
        message = "the oracle is compared on probes, and there are none"
        problems.append(Problem(message, place("oracle"), "turn them on, or set `oracle: null`"))
    if spec.known_gaps and not spec.oracle:
        message = "a suite's own `known_gaps` are gaps from the oracle, and there is none"
        fix = "add `oracle: transformers`, or move them to a variant"
        problems.append(Problem(message, place("known_gaps"), fix))
