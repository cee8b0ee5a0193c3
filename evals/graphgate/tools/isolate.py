"""Finds the smallest set of a variant's differences from the baseline that still fails."""

from collections.abc import Mapping
from dataclasses import replace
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

_NOTHING: Subset = frozenset()  # with none of the differences, a trial is the baseline


class FlagTrial(Trial):
    """The baseline, launched with some of the variant's flags and variables."""

    flags: list[str]
    resolved: dict[str, Any]  # the other settings that its server resolved unlike the baseline's


class Isolation(BaseModel):
    """What `isolate` found, as `--json` prints it."""

    flags: list[str]  # flags and variables; empty if there is nothing to blame
    resolved: dict[str, Any]  # the settings that those change in turn, which may be the real cause
    launches: int
    conclusive: bool
    reason: str
    table: list[FlagTrial]
    variant: dict[str, object] | None  # to paste into the suite


def isolate(request: Request, most_launches: int) -> Isolation:
    """Search the request's one variant. It is judged by the request's eval, or else by probes."""
    (name,) = request.variants
    suite, _ = read_suite(request.suite, request.overrides)
    evals = request.evals or ["none"]
    plan = preflight(replace(request, variants=[suite.baseline, name], evals=evals))
    if plan.rehearsal and name in plan.rehearsal.skipped:
        message = f"on the twin, {name} has nothing of its own, so no flag is to blame"
        raise InputError(Problem(message, fix="leave out --twin"))
    return _FlagSearch(plan, name, Budget(most_launches)).run()


class _FlagSearch:
    """Launches the baseline with subsets of the flags and variables in which a variant differs."""

    def __init__(self, plan: Plan, name: str, budget: Budget) -> None:
        self._plan = plan
        self._budget = budget
        self._baseline = plan.suite.variants[plan.suite.baseline]
        self._target = plan.suite.variants[name]
        # What the target has in place of the baseline's. None stands for what it leaves unset.
        self._changed_args = _changes(self._baseline.args, self._target.args)
        self._changed_env = _changes(self._baseline.env, self._target.env)
        before = {**self._baseline.args, **self._baseline.env}
        self._differences = list(_changes(before, {**self._target.args, **self._target.env}))
        self._steps = list(plan.of(name).evals)
        if not self._steps:
            self._steps = planned(plan, lambda step: step.is_quick)[name]
        self._table: list[FlagTrial] = []
        self._baseline_answers: VariantFolder | None = None

    def run(self) -> Isolation:
        """See that the baseline passes and that the variant fails, and then search."""
        self._check_input()
        if self._plan.unsupported:
            reason = next(iter(self._plan.unsupported.values()))
            return self._outcome(_NOTHING, reason, conclusive=False)
        trial = self._launch(_NOTHING)
        if trial.verdict != "pass":
            reason = f"the baseline does not pass: {trial.reason}"
            return self._outcome(_NOTHING, reason, conclusive=False)
        everything = frozenset(self._differences)
        trial = self._launch(everything)
        if trial.verdict == "pass":
            return self._outcome(_NOTHING, f"{self._target.name} does not fail", conclusive=True)
        if trial.verdict != "fail":
            return self._outcome(_NOTHING, trial.reason, conclusive=False)
        return self._shrink(everything)

    def _check_input(self) -> None:
        name = self._target.name
        ours = self._plan.of(name)
        theirs = self._plan.of(self._baseline.name)
        if ours.model != theirs.model or ours.launcher != theirs.launcher:
            message = f"{name} has another model or command, and isolate tries only flags"
            raise InputError(Problem(message))
        if not self._differences:
            message = f"{name} does not differ from the baseline {self._baseline.name}"
            raise InputError(Problem(message))
        if not self._steps:
            place = self._plan.suite.place("probes")
            raise InputError(Problem("the suite has no probes", place, "give --eval"))

    def _shrink(self, failing: Subset) -> Isolation:
        search = Search(failing, self._can_be_launched)
        while subset := search.next_trial():
            if self._budget.is_spent:
                reason = "these fail, but the launch budget ran out"
                return self._outcome(search.failing, reason, conclusive=False)
            search.learn(subset, self._launch(subset).verdict)
        if search.has_doubts:
            reason = "these fail, and a smaller set crashed the server"
            return self._outcome(search.failing, reason, conclusive=False)
        reason = "these fail, and no smaller set that SGLang accepts does"
        return self._outcome(search.failing, reason, conclusive=True)

    def _plan_for(self, subset: Subset) -> tuple[Plan, Variant]:
        """Plan the next trial, which is asked the target's probes.

        Its variant has no expectations or regressions, as those belong to the whole target.
        """
        number = len(self._table) + 1
        args = _with_changes(self._baseline.args, _only(subset, self._changed_args))
        env = _with_changes(self._baseline.env, _only(subset, self._changed_env))
        if subset:
            plan = self._plan.of(self._target.name)
            variant = Variant(
                f"trial-{number}",
                args,
                env,
                drift_tolerance=self._target.drift_tolerance,
                known_gaps=self._target.known_gaps,
            )
        else:
            plan = self._plan.of(self._baseline.name)
            variant = Variant(self._baseline.name, args, env, known_gaps=self._baseline.known_gaps)
        plan = plan.derive(
            request=replace(plan.request, out=plan.request.folder / f"launch-{number}", fast=True),
            variants=[variant],
            others=[self._baseline.name, self._target.name],
            probes_of=self._target.name,
        )
        return plan, variant

    def _can_be_launched(self, subset: Subset) -> bool:
        """Say whether SGLang would accept these differences alone, on this machine."""
        plan, variant = self._plan_for(subset)
        if layouts.faults(plan, variant):
            return False
        engine = plan.engine(variant)
        if not (plan.runs_installed_sglang and engine):
            return True
        broken = server_flags.broken_rules(plan, variant, engine.version)
        return not (broken.faults or broken.limits or machine.lack_of_gpus(plan))

    def _launch(self, subset: Subset) -> FlagTrial:
        """Run one trial, and add it to the table. The first is the baseline of all later ones."""
        plan, variant = self._plan_for(subset)
        steps = {variant.name: self._steps}
        run = Run(plan, steps, baseline=self._baseline_answers, for_comparison=not subset)
        result = self._budget.execute(run)
        if not self._baseline_answers:
            self._baseline_answers = run.variant_folder(variant.name)
        trial = FlagTrial(
            flags=self._in_order(subset),
            verdict=result.verdict,
            reason=result.reason,
            resolved=result.resolved,
            folder=str(run.folder.path),
        )
        self._table.append(trial)
        return trial

    def _in_order(self, subset: Subset) -> list[str]:
        return [key for key in self._differences if key in subset]

    def _outcome(self, to_blame: Subset, reason: str, *, conclusive: bool) -> Isolation:
        flags = self._in_order(to_blame)
        resolved = {}
        for trial in self._table:
            if trial.flags == flags:
                resolved = trial.resolved
        to_paste: dict[str, object] | None = None
        if to_blame:
            args = secrets.hide_in(_only(to_blame, self._changed_args))
            env = secrets.hide_in(_only(to_blame, self._changed_env))
            to_paste = {"extends": self._baseline.name, **layout.as_written(args, env)}
        return Isolation(
            flags=flags,
            resolved=resolved,
            launches=len(self._table),
            conclusive=conclusive,
            reason=reason,
            table=self._table,
            variant=to_paste,
        )


def _changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """Return the new value of each key that differs, with None for one that is gone."""
    return {key: new for key, (_, new) in diff.changes(before, after).items()}


def _only(keys: Subset, changes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in changes.items() if key in keys}


def _with_changes(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in (settings | changes).items() if value is not None}
