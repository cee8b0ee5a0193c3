"""Finds the smallest set of a variant's differences from the baseline that still fails."""

import dataclasses
from pathlib import Path

from pydantic import BaseModel

from graphgate import secrets
from graphgate.errors import InputError, Problem
from graphgate.judge.results import Check
from graphgate.preflight import Checked, machine, preflight, server_flags
from graphgate.probes import measures
from graphgate.runner.run import Run
from graphgate.store.records import PROBES, Baseline
from graphgate.suite.load import Variant, eval_name, read_suite
from graphgate.tools.culprits import Search, Subset
from graphgate.tools.trials import with_variant


class Launch(Check):
    flags: list[str]
    folder: str


class Isolation(BaseModel):
    flags: list[str]  # flags and variables; empty if there is nothing to blame
    launches: int
    conclusive: bool
    reason: str
    table: list[Launch]
    variant: dict[str, object] | None  # to paste into the suite


def isolate(suite: str, name: str, by_eval: str | None, budget: int, out: Path) -> Isolation:
    baseline = read_suite(suite)[0].baseline
    evals = [by_eval] if by_eval else []
    checked = preflight(suite, variants=[baseline, name], evals=evals, with_evals=bool(by_eval))
    trials = _Trials(checked, name, eval_name(by_eval) if by_eval else PROBES, out)
    if not trials.differences:
        raise InputError(Problem(f"{name} does not differ from the baseline {baseline}"))
    if not (by_eval or checked.plan.probes):
        raise InputError(
            Problem("the suite has no probes", checked.plan.suite.place("probes"), "give --eval")
        )
    for reason in checked.plan.unsupported.values():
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
        if len(trials.table) >= budget:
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


class _Trials:
    def __init__(self, checked: Checked, name: str, step: str, out: Path) -> None:
        suite = checked.plan.suite
        self.base, self.target = suite.variants[suite.baseline], suite.variants[name]
        ends = {self.base.name: self.base, name: self.target}
        plan = dataclasses.replace(checked.plan, suite=dataclasses.replace(suite, variants=ends))
        self.checked, self.step, self.out = dataclasses.replace(checked, plan=plan), step, out
        ours, theirs = ({**v.args, **v.env} for v in (self.target, self.base))
        self.differences = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
        self.table: list[Launch] = []
        self._baseline: Baseline | None = None

    def _changes(self, subset: Subset, section: str) -> dict[str, object]:
        ours, theirs = getattr(self.target, section), getattr(self.base, section)
        return {
            key: ours.get(key) for key in self.differences if key in subset and key in ours | theirs
        }

    def _variant(self, subset: Subset) -> Variant:
        """With no expectations or regressions: those belong to the whole variant."""
        args, env = (
            {
                k: v
                for k, v in (getattr(self.base, s) | self._changes(subset, s)).items()
                if v is not None
            }
            for s in ("args", "env")
        )
        return Variant(f"trial-{len(self.table) + 1}" if subset else self.base.name, args, env)

    def is_allowed(self, subset: Subset) -> bool:
        plan = with_variant(self.checked, variant := self._variant(subset)).plan
        if not (plan.runs_installed_sglang and (engine := plan.engine(variant))):
            return True
        faults, _, limits = server_flags.broken_rules(plan, variant, engine.version)
        return not (faults or limits or machine.lack_of_gpus(plan))

    def launch(self, subset: Subset) -> Launch:
        variant = self._variant(subset)
        folder = self.out / f"launch-{len(self.table) + 1}"
        run = Run(with_variant(self.checked, variant), folder, fast=True, aim=self.target.name)
        result = run.execute({variant.name: [self.step]}, borrowed=self._baseline).variants[
            variant.name
        ]
        run.raise_if_stopped()
        if not subset:
            self._baseline = measures.as_baseline(
                variant.name, run.folder.variant(variant.name).probe_replies()
            )
        flags = [key for key in self.differences if key in subset]
        self.table.append(
            Launch(verdict=result.verdict, reason=result.reason, flags=flags, folder=str(folder))
        )
        return self.table[-1]

    def outcome(self, subset: Subset, conclusive: bool, reason: str) -> Isolation:
        changes = {
            s: secrets.hide_in(found)
            for s in ("args", "env")
            if (found := self._changes(subset, s))
        }
        return Isolation(
            flags=[key for key in self.differences if key in subset],
            launches=len(self.table),
            conclusive=conclusive,
            reason=reason,
            table=self.table,
            variant={"extends": self.base.name, **changes} if subset else None,
        )
