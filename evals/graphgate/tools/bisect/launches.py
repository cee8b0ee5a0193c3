"""Makes the trials of a bisection, and keeps their table in bisect.json."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from graphgate import verdict
from graphgate.common import files
from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.engine.builds import Build
from graphgate.errors import InputError
from graphgate.plan import Plan
from graphgate.plan.builds import Builds
from graphgate.preflight.other_build import on_build
from graphgate.reports import sentences, terminal
from graphgate.runner.run import Run
from graphgate.steps import all_steps, planned
from graphgate.store.folder import RunFolder
from graphgate.tools.bisect import commits, criteria
from graphgate.tools.bisect.criteria import STAGES, WRONG_ANSWERS, Criterion
from graphgate.tools.bisect.records import Bisection, CommitTrial
from graphgate.tools.trials import Budget


class BudgetSpentError(Exception):
    """A trial needs a launch, and none is left."""


@dataclass(frozen=True)
class PartOfCommit:
    """A commit with only some of its hunks applied."""

    hunks: list[str]  # those that are applied
    make_build: Callable[[], Build]  # not called for a trial that is in the table already
    record_from: Build | None = None  # record which of the lines that differ from this build run


@dataclass
class Launches:
    """Tries builds against the good end, and never tries one twice."""

    plan: Plan
    repository: Repository
    outcome: Bisection
    budget: Budget
    file: Path  # bisect.json
    stored_run: RunFolder | None = None  # of the bad end against the good one, which failed

    def build(self, commit: str) -> Build:
        if commits.is_uncommitted(commit):
            assert self.plan.builds.engine
            return self.plan.builds.engine
        return builds.of_commit(commit[:12], self.repository, commit)

    def criterion_of_stored_run(self, bad: str) -> Criterion | None:
        """Take the criterion from the stored run, which then stands for both ends.

        A stored run that gives none is forgotten.
        """
        if not self.stored_run:
            return None
        stored = sentences.describe(verdict.judge(self.stored_run))
        for name, result in stored.variants.items():
            check = criteria.quickest_failed(result)
            if not (check and result.origin == "brought" and name in self.plan.variants):
                continue
            plan = self.plan.of(name)
            for stage in STAGES:
                steps = stage.steps(plan, name)
                if not (steps and (check in steps or check in result.probes)):
                    continue
                trial = CommitTrial(
                    commit=bad,
                    variant=name,
                    check=check,
                    failed=check,
                    verdict="fail",
                    reason=result.reason,
                    folder=str(self.stored_run.path),
                )
                if trial not in self.outcome.table:
                    self.outcome.table.append(trial)
                return Criterion(name, stage, check, WRONG_ANSWERS)
        self.stored_run = None
        return None

    def attempt(
        self, commit: str, criterion: Criterion, part: PartOfCommit | None = None
    ) -> CommitTrial:
        """Try a commit, or a part of it. Raises BudgetSpentError if no launch is left for that."""
        hunks = part.hunks if part else None
        earlier = self._earlier_trial(commit, criterion, hunks)
        # The good end's folder is always resumed, to see that the server is still the same.
        if earlier and commit != self.outcome.good:
            return earlier
        if self.budget.is_spent and criterion.stage.needs_server:
            raise BudgetSpentError
        what = commits.short(commit)
        if part:
            what += f", with {len(part.hunks)} of its hunks"
        terminal.line(f"trying {what}: {criterion.variant}, {criterion.check}", stderr=True)
        folder = self._folder(commit, criterion, hunks)
        trial = CommitTrial(
            commit=commit,
            variant=criterion.variant,
            check=criterion.check,
            hunks=hunks,
            verdict="error",
            reason="",
            folder=str(folder),
        )
        spent_before = self.budget.spent
        try:
            run = self._make_run(commit, criterion, part, folder)
        except InputError as error:
            trial.reason = error.problems[0].message
        else:
            criteria.fill_in(trial, self.budget.execute(run), criterion)
        trial.launched = self.budget.spent > spent_before
        table = self.outcome.table
        if earlier:
            trial.launched |= earlier.launched
            table[table.index(earlier)] = trial
        else:
            table.append(trial)
        self.save()
        return trial

    def save(self) -> None:
        self.outcome.launches = sum(trial.launched for trial in self.outcome.table)
        files.write_atomic(self.file, self.outcome.model_dump_json(indent=1))

    def _earlier_trial(
        self, commit: str, criterion: Criterion, hunks: list[str] | None
    ) -> CommitTrial | None:
        """Find the latest trial of this build that asked the check, or its whole stage."""
        for trial in reversed(self.outcome.table):
            is_same_build = trial.commit == commit and trial.hunks == hunks
            asked_it = trial.check in (criterion.stage.name, criterion.check)
            if is_same_build and asked_it and trial.variant == criterion.variant:
                return trial
        return None

    def _folder(self, commit: str, criterion: Criterion, hunks: list[str] | None = None) -> Path:
        name = commits.short(commit)
        if hunks is not None:
            name += f"-{files.digest_of(hunks)[:8]}"
        stage = criterion.stage.name.split()[0]
        return self.file.parent / f"{criterion.variant}-{stage}" / name

    def _good_run(self, commit: str, criterion: Criterion) -> RunFolder | None:
        """Return the good end's answers, unless this trial is compared with none."""
        if commit == self.outcome.good or not criterion.stage.needs_server:
            return None
        if self.stored_run:
            return self.stored_run.against
        return RunFolder(self._folder(self.outcome.good, criterion))

    def _make_run(
        self, commit: str, criterion: Criterion, part: PartOfCommit | None, folder: Path
    ) -> Run:
        """Make a trial's run. Its variant has no baseline, and is compared with the good end."""
        plan = self.plan.of(criterion.variant)
        variant = plan.variants[criterion.variant]
        if criterion.stage.needs_server:
            variant = replace(variant, regressions=())
        steps, probes = _what_to_ask(plan, criterion)
        request = replace(
            plan.request,
            out=folder,
            resume=True,
            fast=True,
            engine=None if commits.is_uncommitted(commit) else commit,
            against=self.outcome.good,
        )
        plan = plan.derive(
            request=request, variants=[variant], others=(), evals=steps, probes=probes
        )
        build = part.make_build() if part else self.build(commit)
        base = build  # nothing differs from this, so no line is recorded
        if part and part.record_from:
            base = part.record_from
        good_run = self._good_run(commit, criterion)
        plan = on_build(plan, Builds(build, good_run, base=base))
        run = Run(plan, {variant.name: steps}, for_comparison=not good_run)
        run.manifest.only_the_change = True
        run.manifest.only_models = bool(good_run and good_run.manifest().only_models)
        return run


def _what_to_ask(plan: Plan, criterion: Criterion) -> tuple[list[str], list[str]]:
    """Return the steps and the probes that the criterion's check needs, and no others."""
    steps = criterion.stage.steps(plan, criterion.variant)
    probes = plan.probes
    if any(criterion.check in step.checks(plan) for step in all_steps()):  # it is one probe
        probes = [criterion.check]
        steps = [name for name in steps if name not in plan.evals]
    elif criterion.check in steps:
        steps = [criterion.check]
    if criterion.stage.needs_server:
        steps = planned(plan, lambda step: step.supporting)[criterion.variant] + steps
    return steps, probes
