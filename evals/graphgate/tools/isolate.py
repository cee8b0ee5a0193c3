"""Finds the smallest set of a variant's differences from the baseline that still fails."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from graphgate.common import diff, secrets
from graphgate.common.culprits import Search, Subset
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan
from graphgate.plan.request import Request
from graphgate.preflight import layouts, machine, preflight, server_flags
from graphgate.runner.run import Run
from graphgate.steps import planned
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite import layout
from graphgate.suite.load import Variant, read_suite
from graphgate.tools.trials import Budget, Trial


class FlagTrial(Trial):
    flags: list[str]
    resolved: dict[str, Any]  # the other settings that its server resolved unlike the baseline's


class Isolation(BaseModel):
    flags: list[str]  # flags and variables; empty if there is nothing to blame
    resolved: dict[str, Any]  # the settings that those change in turn, which may be the real cause
    launches: int
    conclusive: bool
    reason: str
    table: list[FlagTrial]
    variant: dict[str, object] | None  # to paste into the suite


def isolate(request: Request, launches: int) -> Isolation:
    """The request has the one variant, and the eval to judge by if that is not the probes."""
    (name,), baseline = request.variants, read_suite(request.suite, request.overrides)[0].baseline
    plan = preflight(replace(request, variants=[baseline, name], evals=request.evals or ["none"]))
    if len({(one.model, one.launcher) for one in (plan.of(baseline), plan.of(name))}) > 1:
        message = f"{name} has another model or command, and isolate tries only flags"
        raise InputError(Problem(message))
    names = list(plan.of(name).evals) or planned(plan, lambda step: step.is_quick)[name]
    trials = _Trials(plan, name, names, Budget(launches))
    nothing, everything = frozenset[str](), frozenset(trials.differences)
    if not everything:
        raise InputError(Problem(f"{name} does not differ from the baseline {baseline}"))
    if not names:
        place = plan.suite.place("probes")
        raise InputError(Problem("the suite has no probes", place, "give --eval"))
    for reason in plan.unsupported.values():
        return trials.outcome(nothing, False, reason)
    trial = trials.launch(nothing)
    if trial.verdict != "pass":
        return trials.outcome(nothing, False, f"the baseline does not pass: {trial.reason}")
    trial = trials.launch(everything)
    if trial.verdict != "fail":
        passes = trial.verdict == "pass"
        return trials.outcome(nothing, passes, f"{name} does not fail" if passes else trial.reason)
    search, doubt = Search(everything, trials.is_allowed), None
    while subset := search.next_trial():
        if trials.budget.is_spent:
            doubt = "these fail, but the launch budget ran out"
            break
        search.learn(subset, trials.launch(subset).verdict)
    if search.has_doubts and not doubt:
        doubt = "these fail, and a smaller set crashed the server"
    sure = "these fail, and no smaller set that SGLang accepts does"
    return trials.outcome(search.failing, not doubt, doubt or sure)


def _without_unset(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


class _Trials:
    def __init__(self, plan: Plan, name: str, names: list[str], budget: Budget) -> None:
        self.base, self.target = plan.suite.variants[plan.suite.baseline], plan.suite.variants[name]
        self._plan, self._names, self.budget = plan, names, budget
        theirs, ours = ({**one.args, **one.env} for one in (self.base, self.target))
        self.differences = list(diff.changes(theirs, ours))
        self.table: list[FlagTrial] = []
        self._baseline: VariantFolder | None = None

    def _changes(self, subset: Subset, section: str) -> dict[str, Any]:
        changed = diff.changes(getattr(self.base, section), getattr(self.target, section))
        return {key: ours for key, (_, ours) in changed.items() if key in subset}

    def _plan_for(self, subset: Subset) -> tuple[Plan, Variant]:
        """With no expectations or regressions: those belong to the whole variant."""
        args = _without_unset(self.base.args | self._changes(subset, "args"))
        env = _without_unset(self.base.env | self._changes(subset, "env"))
        variant, number = Variant(self.base.name, args, env), len(self.table) + 1
        if subset:
            tolerance = self.target.drift_tolerance
            variant = Variant(f"trial-{number}", args, env, drift_tolerance=tolerance)
        variant = replace(variant, known_gaps=(self.target if subset else self.base).known_gaps)
        plan = self._plan.of(self.target.name if subset else self.base.name)
        ends = {one.name: one for one in (self.base, self.target)}
        suite = replace(plan.suite, variants=ends, of_variants={})
        out = Path(plan.request.out or "", f"launch-{number}")
        plan = replace(plan, suite=suite, probes_of=self.target.name)
        return plan.only(variant, out=out, fast=True), variant

    def is_allowed(self, subset: Subset) -> bool:
        plan, variant = self._plan_for(subset)
        engine = plan.engine(variant)
        if layouts.faults(plan, variant):
            return False
        if not (plan.runs_installed_sglang and engine):
            return True
        faults, _, limits = server_flags.broken_rules(plan, variant, engine.version)
        return not (faults or limits or machine.lack_of_gpus(plan))

    def launch(self, subset: Subset) -> FlagTrial:
        plan, variant = self._plan_for(subset)
        names = {variant.name: self._names}
        run = Run(plan, names, baseline=self._baseline, for_comparison=not subset)
        result = self.budget.execute(run)
        self._baseline = self._baseline or run.variant_folder(variant.name)
        flags = [key for key in self.differences if key in subset]
        about = result.model_dump(include={"verdict", "reason", "resolved"})
        self.table.append(FlagTrial(flags=flags, folder=str(run.folder.path), **about))
        return self.table[-1]

    def outcome(self, subset: Subset, conclusive: bool, reason: str) -> Isolation:
        args, env = (secrets.hide_in(self._changes(subset, section)) for section in ("args", "env"))
        variant = {"extends": self.base.name} | layout.as_written(args, env)
        return Isolation(
            flags=[key for key in self.differences if key in subset],
            resolved=next((one.resolved for one in self.table if set(one.flags) == subset), {}),
            launches=len(self.table),
            conclusive=conclusive,
            reason=reason,
            table=self.table,
            variant=variant if subset else None,
        )
