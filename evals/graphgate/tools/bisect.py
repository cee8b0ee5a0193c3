"""Finds the first commit of SGLang at which a variant fails against the good end."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel

from graphgate.common import files
from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.plan import Plan
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.preflight.other_build import on_build
from graphgate.reports import terminal
from graphgate.runner.manifest import settings_of
from graphgate.runner.run import Run
from graphgate.steps import planned
from graphgate.steps.step import Step
from graphgate.store import jsonfiles
from graphgate.store.folder import RunFolder
from graphgate.tools.trials import Budget, Trial

_NO_LAUNCH = "regressions"
# From the cheapest on, each with the steps that it asks.
_STAGES: dict[str, Callable[[Step], bool]] = {
    _NO_LAUNCH: lambda step: False,
    "probes and likelihoods": lambda step: step.is_quick,
    "evals": lambda step: step.compares and not step.is_quick,
}


class CommitTrial(Trial):
    commit: str
    variant: str
    check: str  # a stage, or the one check of it that tells the ends apart
    failed: str | None = None  # the first check that did
    launched: bool = False


class Bisection(BaseModel):
    commit: str | None = None
    subject: str | None = None
    launches: int = 0
    conclusive: bool = False
    reason: str = ""
    suspects: list[str] = []  # the commits among which it is, oldest first
    repeat: str | None = None
    good: str
    bad: str
    settings: str  # a hash of the suite's, under which the table was made
    table: list[CommitTrial] = []


class _SpentError(Exception):
    pass


def bisect(request: Request, good: str, bad: str, launches: int) -> Bisection:
    repository = builds.checkout(Path(request.repo) if request.repo else None)
    if not repository:
        raise InputError(Problem("this is no SGLang checkout", fix="name one with --repo"))
    start, end = _commit(repository, good), _commit(repository, bad)
    if start == end or repository.attempt("merge-base", start, end) != start:
        raise InputError(Problem(f"{good} does not come before {bad}", fix="check the two ends"))
    plan = preflight(replace(request, engine=end), with_gates=False)
    settings = hashlib.sha256(settings_of(plan).model_dump_json().encode()).hexdigest()
    outcome = Bisection(good=start, bad=end, settings=settings)
    file = Path(request.out or "", "bisect.json")
    if file.exists():
        outcome.table = _earlier_trials(file, outcome, request.resume)
    search = _Search(plan, repository, outcome, Budget(launches), file)
    search.save()  # so that it can be resumed from its first launch on
    try:
        search.run()
    except _SpentError:
        outcome.reason = "the launch budget ran out; --resume goes on from here"
    search.save()
    return outcome


def _earlier_trials(file: Path, now: Bisection, resume: bool) -> list[CommitTrial]:
    earlier, place = jsonfiles.read(Bisection, file, "a bisection"), Place(file.parent)
    if not resume or (earlier.good, earlier.bad) != (now.good, now.bad):
        fix = "add --resume with the same ends, or use another --out"
        raise InputError(Problem("already holds a bisection", place, fix))
    if earlier.settings != now.settings:
        fix = "restore the suite, or start afresh without --resume"
        raise InputError(Problem("holds a bisection with other settings", place, fix))
    return earlier.table


def _commit(repository: Repository, ref: str) -> str:
    commit = repository.commit(ref)
    if not commit:
        message = f"`{ref}` is no git ref of {repository.top}"
        raise InputError(Problem(message, fix=suggest(ref, repository.refs())))
    return commit


def next_commit(suspects: list[str], skipped: set[str]) -> str | None:
    """The one nearest the middle that may start. The last suspect is known to fail."""
    middle = (len(suspects) - 2) / 2
    untried = [index for index in range(len(suspects) - 1) if suspects[index] not in skipped]
    return suspects[min(untried, key=lambda index: abs(index - middle))] if untried else None


@dataclass
class _Search:
    plan: Plan
    repository: Repository
    outcome: Bisection
    budget: Budget
    file: Path

    def run(self) -> None:
        outcome = self.outcome
        outcome.suspects = self._commits()
        if not outcome.suspects:
            outcome.reason = "no commit between the two ends changes SGLang's Python package"
            return
        telling = self._telling_check()
        if not telling:
            return
        skipped = self._not_comparable(*telling)
        while commit := next_commit(outcome.suspects, skipped):
            verdict, after = self._try(commit, *telling).verdict, outcome.suspects.index(commit) + 1
            if verdict == "fail":
                del outcome.suspects[after:]
            elif verdict == "pass":
                del outcome.suspects[:after]
            else:
                skipped.add(commit)
        if len(outcome.suspects) > 1:
            outcome.reason = "commits that give no verdict hide which of these is the first to fail"
            return
        outcome.commit, outcome.conclusive = outcome.suspects[0], True
        outcome.subject = self.repository.read("log", "-1", "--format=%s", outcome.commit)
        outcome.reason = self._try(outcome.commit, *telling).reason
        name, _, check = telling
        evals = [check] if check in self.plan.of(name).evals else []
        again = replace(self.plan.request, evals=evals, engine=outcome.commit, against=outcome.good)
        outcome.repeat = again.invocation(self.plan.suite).repeat([name])

    def _commits(self) -> list[str]:
        """Along the first parents, without those that leave the package as it was."""
        span, commits = f"{self.outcome.good}..{self.outcome.bad}", []
        for commit in self.repository.read("rev-list", "--first-parent", "--reverse", span).split():
            trees = {builds.tree_of(self.repository, ref) for ref in (commit, f"{commit}^")}
            if len(trees) > 1:
                commits.append(commit)
        return commits

    def _not_comparable(self, *telling: str) -> set[str]:
        """The good end may be on a branch that was merged, and earlier commits lack its changes.

        They can be compared with it only if the commit from which it branched passes.
        """
        good, suspects = self.outcome.good, self.outcome.suspects
        later = self.repository.read("rev-list", "--ancestry-path", f"{good}..{self.outcome.bad}")
        earlier = set(suspects) - set(later.split())
        fork = self.repository.attempt("merge-base", good, suspects[0])
        if earlier and fork and self._try(fork, *telling).verdict == "pass":
            return set()
        return earlier

    def _telling_check(self) -> tuple[str, str, str] | None:
        """The first variant, stage and check that tell the ends apart."""
        doubts = []
        # Later variants go first, as they mostly run the baseline's code as well as their own.
        variants = list(filter(self.plan.is_overlaid, reversed(self.plan.variants.values())))
        for stage, wanted in _STAGES.items():
            for variant in variants:
                name, plan = variant.name, self.plan.of(variant.name)
                has_tests = plan.runs_installed_sglang and variant.regressions
                if not (has_tests if stage == _NO_LAUNCH else planned(plan, wanted)[name]):
                    continue
                trial, end = self._try(self.outcome.good, name, stage, stage), "good"
                if trial.verdict == "pass":
                    trial, end = self._try(self.outcome.suspects[-1], name, stage, stage), "bad"
                    if trial.verdict == "fail":
                        return name, stage, trial.failed or stage
                if trial.verdict != "pass":
                    doubts.append(f"at the {end} end, {trial.reason}")
        self.outcome.reason = doubts[0] if doubts else "no variant fails at the bad end"
        self.outcome.suspects = []
        return None

    def _try(self, commit: str, name: str, stage: str, check: str) -> CommitTrial:
        """The good end's folder is always resumed, to see that the server is still the same."""
        table, spent, earlier = self.outcome.table, self.budget.spent, None
        for trial in table:
            if (trial.commit, trial.variant) == (commit, name) and trial.check in (stage, check):
                earlier = trial
        if earlier and commit != self.outcome.good:
            return earlier
        if self.budget.is_spent and stage != _NO_LAUNCH:
            raise _SpentError
        terminal.line(f"trying {commit[:12]}: {name}, {check}", stderr=True)
        folder = str(self._folder(commit, name, stage))
        about = {"commit": commit, "variant": name, "check": check, "folder": folder}
        trial = CommitTrial(verdict="error", reason="", **about)
        try:
            run = self._run(commit, name, stage, check)
        except InputError as error:
            trial.reason = error.problems[0].message
        else:
            result = self.budget.execute(run)
            parts = {key: part for _, key, part in result.parts()}
            failed = [key for key, part in parts.items() if part.verdict == "fail"]
            trial.verdict, trial.reason = result.verdict, result.reason
            if stage != _NO_LAUNCH:
                trial.failed = failed[0] if failed else None
            elif not failed:  # by themselves they are no pass of the variant's
                is_green = {part.verdict for part in parts.values()} == {"pass"}
                trial.verdict = "pass" if is_green else "error"
                trial.reason = " ".join(part.reason for part in parts.values())
        trial.launched = self.budget.spent > spent or bool(earlier and earlier.launched)
        if earlier:
            table[table.index(earlier)] = trial
        else:
            table.append(trial)
        self.save()
        return trial

    def _folder(self, commit: str, name: str, stage: str) -> Path:
        return self.file.parent / f"{name}-{stage.split()[0]}" / commit[:12]

    def _run(self, commit: str, name: str, stage: str, check: str) -> Run:
        """The variant is its own baseline: only the good end is there to compare with."""
        plan = self.plan.of(name)
        variant, names = plan.variants[name], planned(plan, _STAGES[stage])[name]
        if check in plan.probes:
            plan, names = replace(plan, probes=[check]), [n for n in names if n not in plan.evals]
        names = [check] if check in names else names
        if stage != _NO_LAUNCH:
            variant = replace(variant, regressions=())
            names = planned(plan, lambda step: step.supporting)[name] + names
        suite = replace(plan.suite, variants={name: variant}, baseline=name, of_variants={})
        evals = {key: one for key, one in plan.evals.items() if key in names}
        good = None
        if commit != self.outcome.good and stage != _NO_LAUNCH:
            good = RunFolder(self._folder(self.outcome.good, name, stage))
        plan = replace(plan, suite=suite, variants={name: variant}, evals=evals).asking(
            out=self._folder(commit, name, stage),
            resume=True,
            fast=True,
            engine=commit,
            against=self.outcome.good,
        )
        build = builds.of_commit(commit[:12], self.repository, commit)
        return Run(on_build(plan, build, good), {name: names}, for_comparison=not good)

    def save(self) -> None:
        self.outcome.launches = sum(trial.launched for trial in self.outcome.table)
        files.write_atomic(self.file, self.outcome.model_dump_json(indent=1))
