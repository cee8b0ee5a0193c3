"""Finds the smallest set of a variant's differences from the baseline that still fails."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from graphgate.common import secrets
from graphgate.errors import InputError, Problem
from graphgate.plan import Plan
from graphgate.preflight import machine, preflight, server_flags
from graphgate.steps.probes.records import PROBES
from graphgate.store.variant_folder import VariantFolder
from graphgate.suite.load import Variant, eval_name, read_suite
from graphgate.tools.culprits import Search, Subset
from graphgate.tools.trials import Launch, Launcher, with_variant


class Trial(Launch):
    flags: list[str]


class Isolation(BaseModel):
    flags: list[str]  # flags and variables; empty if there is nothing to blame
    launches: int
    conclusive: bool
    reason: str
    table: list[Trial]
    variant: dict[str, object] | None  # to paste into the suite


def isolate(
    suite: str,
    name: str,
    by_eval: str | None,
    budget: int,
    out: Path,
    overrides: Sequence[str] = (),
) -> Isolation:
    baseline = read_suite(suite, overrides)[0].baseline
    evals = [by_eval] if by_eval else []
    plan = preflight(
        suite, variants=[baseline, name], evals=evals, with_evals=bool(by_eval), overrides=overrides
    )
    if len({(own.model, own.launcher) for own in (plan.of(baseline), plan.of(name))}) > 1:
        raise InputError(
            Problem(f"{name} has another model or command, and isolate tries only flags")
        )
    trials = _Trials(plan, name, eval_name(by_eval) if by_eval else PROBES, out, Launcher(budget))
    if not trials.differences:
        raise InputError(Problem(f"{name} does not differ from the baseline {baseline}"))
    if not (by_eval or plan.probes):
        raise InputError(
            Problem("the suite has no probes", plan.suite.place("probes"), "give --eval")
        )
    for reason in plan.unsupported.values():
        return trials.outcome(frozenset(), False, reason)
    if (launch := trials.launch(frozenset())).verdict != "pass":
        return trials.outcome(frozenset(), False, f"the baseline does not pass: {launch.reason}")
    if (launch := trials.launch(frozenset(trials.differences))).verdict != "fail":
        passes = launch.verdict == "pass"
        return trials.outcome(
            frozenset(), passes, f"{name} does not fail" if passes else launch.reason
        )
    search = Search(frozenset(trials.differences), trials.is_allowed)
    while subset := search.next_trial():
        if trials.launcher.is_spent:
            return trials.outcome(
                search.failing, False, "these fail, but the launch budget ran out"
            )
        search.learn(subset, trials.launch(subset).verdict)
    if search.has_doubts:
        return trials.outcome(
            search.failing, False, "these fail, and a smaller set crashed the server"
        )
    return trials.outcome(
        search.failing, True, "these fail, and no smaller set that SGLang accepts does"
    )


def _without_unset(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


class _Trials:
    def __init__(self, plan: Plan, name: str, step: str, out: Path, launcher: Launcher) -> None:
        suite = plan.suite
        self.base, self.target = suite.variants[suite.baseline], suite.variants[name]
        ends = {self.base.name: self.base, name: self.target}
        self._base_plan, self.plan = (
            dataclasses.replace(
                own, suite=dataclasses.replace(own.suite, variants=ends, of_variants={}), aim=name
            )
            for own in map(plan.of, (self.base.name, name))
        )
        self.step, self.out, self.launcher = step, out, launcher
        ours, theirs = ({**v.args, **v.env} for v in (self.target, self.base))
        self.differences = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        self.table: list[Trial] = []
        self._baseline: VariantFolder | None = None

    def _changes(self, subset: Subset, section: str) -> dict[str, Any]:
        ours, theirs = getattr(self.target, section), getattr(self.base, section)
        return {
            key: ours.get(key) for key in self.differences if key in subset and key in ours | theirs
        }

    def _variant(self, subset: Subset) -> Variant:
        """With no expectations or regressions: those belong to the whole variant."""
        if not subset:
            return Variant(self.base.name, self.base.args, self.base.env)
        args = _without_unset(self.base.args | self._changes(subset, "args"))
        env = _without_unset(self.base.env | self._changes(subset, "env"))
        name = f"trial-{len(self.table) + 1}"
        return Variant(name, args, env, drift_tolerance=self.target.drift_tolerance)

    def is_allowed(self, subset: Subset) -> bool:
        variant = self._variant(subset)
        plan = with_variant(self.plan, variant)
        if not (plan.runs_installed_sglang and (engine := plan.engine(variant))):
            return True
        faults, _, limits = server_flags.broken_rules(plan, variant, engine.version)
        return not (faults or limits or machine.lack_of_gpus(plan))

    def launch(self, subset: Subset) -> Trial:
        variant = self._variant(subset)
        folder = self.out / f"launch-{len(self.table) + 1}"
        plan = with_variant(self.plan if subset else self._base_plan, variant)
        result, corner = self.launcher.launch(plan, [self.step], folder, self._baseline)
        self._baseline = self._baseline or corner
        flags = [key for key in self.differences if key in subset]
        self.table.append(
            Trial(verdict=result.verdict, reason=result.reason, flags=flags, folder=str(folder))
        )
        return self.table[-1]

    def outcome(self, subset: Subset, conclusive: bool, reason: str) -> Isolation:
        changes = {}
        for section in ("args", "env"):
            if found := self._changes(subset, section):
                changes[section] = secrets.hide_in(found)
        return Isolation(
            flags=[key for key in self.differences if key in subset],
            launches=len(self.table),
            conclusive=conclusive,
            reason=reason,
            table=self.table,
            variant={"extends": self.base.name, **changes} if subset else None,
        )
