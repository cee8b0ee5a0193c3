"""Checks that a suite's twin can be made, and that its oracle can be asked."""

from graphgate.engine import flags
from graphgate.engine.settings import Settings
from graphgate.errors import Problem
from graphgate.launch import twins
from graphgate.launch.forks import FORKS
from graphgate.launch.process import warm_up
from graphgate.plan.outline import Outline
from graphgate.preflight.remarks import Remarks
from graphgate.twins import devices, schemes


def check(plan: Outline, remarks: Remarks, *, to_run: bool) -> None:
    """Make the plan's twin, and see that its oracle can be asked."""
    if to_run and _is_forked(plan) and not (plan.base_url or remarks.problems):
        warm_up(plan.packages)  # it imports while the rest is checked
    if to_run or twins.has_torch(plan.packages):
        remarks.problems += _problems_with_torch(plan)
    elif plan.suite.spec.oracle or plan.twin:
        remarks.unchecked.append(f"the twin and the oracle, as {twins.NEEDS_TORCH}")
    remarks.problems += _problems_with_the_oracles_keys(plan)
    remarks.problems += _problems_with_the_card(plan)
    remarks.notes += _notes_on_quantisation(plan)


def _problems_with_the_card(plan: Outline) -> list[Problem]:
    """Refuse a GPU that a CPU server can't show."""
    problems = []
    for variant in plan.variants.values():
        card = devices.card(variant.env)
        if card not in devices.CARDS:
            message = f"{devices.CARD_VARIABLE} is {card}, which no CPU server can show"
            problems.append(
                Problem(message, variant.places[""], f"use {' or '.join(devices.CARDS)}")
            )
    return problems


def _notes_on_quantisation(plan: Outline) -> list[str]:
    """Say where a model's quantisation goes untested: in its twin, or under some variants."""
    twin = plan.twin
    if not twin:
        return []
    why = schemes.why_not_kept(twin.folder)
    if why:
        return [f"{plan.model} tests no quantisation, though its model has one: {why}"]
    if not twin.is_quantised:
        return []
    on_the_cpu = []
    for name, variant in plan.variants.items():
        if devices.shown_to(twin, Settings(variant.args, variant.env)) == devices.CPU:
            on_the_cpu.append(name)
    if on_the_cpu:
        harm = f"quantisation is not tested under {', '.join(on_the_cpu)}"
        return [f"{harm}, where the twin is served in float32. To test it, set `device: cuda`"]
    if twin.scheme:
        return []
    plain = f"For a plain twin, end its name with -in-{schemes.NONE}"
    return [f"the twin keeps its model's quantisation, and is served on CUDA's branches. {plain}"]


def _is_forked(plan: Outline) -> bool:
    """Say whether the fork server would start any of the plan's servers."""
    command = flags.command(plan.launcher, plan.model, {}, ())
    return any(FORKS.suits(command, variant.env) for variant in plan.variants.values())


def _problems_with_torch(plan: Outline) -> list[Problem]:
    """Make the twin. Return why that failed, or else why the oracle can't run."""
    suite = plan.suite
    if plan.twin:
        why_not = twins.make(plan.twin, plan.packages)
        if why_not:
            return [Problem(f"{suite.spec.model} can't be made: {why_not}", suite.place("model"))]
    if suite.spec.oracle and not twins.has_torch(plan.packages):
        return [Problem(f"the oracle can't run: {twins.NEEDS_TORCH}", suite.place("oracle"))]
    return []


def _problems_with_the_oracles_keys(plan: Outline) -> list[Problem]:
    """Refuse an oracle that would be asked nothing, and gaps from an oracle that is not there."""
    suite = plan.suite
    if suite.spec.oracle and not plan.probes:
        message = "the oracle is compared on probes, and there are none"
        return [Problem(message, suite.place("oracle"), "turn them on, or set `oracle: null`")]
    if suite.spec.known_gaps and not suite.spec.oracle:
        message = "a suite's own `known_gaps` are gaps from the oracle, and there is none"
        fix = "add `oracle: transformers`, or move them to a variant"
        return [Problem(message, suite.place("known_gaps"), fix)]
    return []
