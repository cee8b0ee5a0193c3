"""One trial of a bisection: a build, asked one check and compared with the good end."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from graphgate import verdict
from graphgate.common import files
from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.engine.builds import Build, BuildRecord
from graphgate.errors import InputError
from graphgate.plan import Plan
from graphgate.preflight.other_build import on_build
from graphgate.reports import sentences, terminal
from graphgate.runner.run import Run
from graphgate.steps import planned
from graphgate.steps.step import Step
from graphgate.store import sides
from graphgate.store.folder import RunFolder
from graphgate.store.result import VariantResult
from graphgate.tools.bisect.records import Bisection, CommitTrial
from graphgate.tools.trials import Budget

NO_LAUNCH = "regressions"
# From the cheapest on, each with the steps that it asks.
STAGES: dict[str, Callable[[Step], bool]] = {
    NO_LAUNCH: lambda step: False,
    "probes and likelihoods": lambda step: step.is_quick,
    "evals": lambda step: step.compares and not step.is_quick,
}


WRONG_ANSWERS = "wrong answers"  # the symptom of any fail but a crash


class SpentError(Exception):
    pass


@dataclass(frozen=True)
class Question:
    variant: str
    stage: str
    check: str  # the stage again, or one check of it
    symptom: str | None = None  # of the fault that is looked for; None until one has been seen


@dataclass(frozen=True)
class Part:
    """Some of a commit's hunks."""

    hunks: list[str]
    build: Callable[[], Build]
    start: Build | None = None  # to record which lines ran, of those that differ from this


def is_uncommitted(commit: str) -> bool:
    return "+" in commit


def short(commit: str) -> str:
    return "uncommitted" if is_uncommitted(commit) else commit[:12]


def _quickest_failed(result: VariantResult, name: str, against: BuildRecord | None) -> str | None:
    """The probe with the fewest requests that differs from the good end, or else the first."""
    failed = [key for _, key, part in result.parts() if part.verdict == "fail"]
    label, probes = against and sides.on_build(name, against.ref), {}
    for key, probe in result.probes.items():
        if label in (one.facts.get("against") for one in probe.findings if one.verdict == "fail"):
            probes[key] = probe.asked
    return min(probes, key=probes.__getitem__, default=next(iter(failed), None))


def _note_symptom(trial: CommitTrial, crash: str | None, wanted: str | None) -> None:
    """Record how a trial failed, and count that only if it is the fault that is looked for."""
    if trial.verdict != "fail":
        return
    # Line numbers, sizes and paths in a crash's message change from one commit to the next.
    crash = crash and re.sub(r"\S*/\S*|\d+", "", crash.partition(": ")[2])
    is_wrong = trial.failed and wanted in (None, WRONG_ANSWERS)
    trial.symptom = crash if crash and not is_wrong else WRONG_ANSWERS
    if wanted not in (None, trial.symptom):
        trial.verdict = "error" if crash else "pass"  # another crash hides what is looked for


@dataclass
class Launches:
    plan: Plan
    repository: Repository
    outcome: Bisection
    budget: Budget
    file: Path
    stored: RunFolder | None = None  # a run of the bad end against the good one, which failed

    def build(self, commit: str) -> Build:
        if is_uncommitted(commit):
            assert self.plan.builds.engine
            return self.plan.builds.engine
        return builds.of_commit(commit[:12], self.repository, commit)

    def stored_question(self, commit: str) -> Question | None:
        """From the stored run, which then stands for both ends."""
        if not self.stored:
            return None
        whole, folder = sentences.describe(verdict.judge(self.stored)), str(self.stored.path)
        for name, result in whole.variants.items():
            check = _quickest_failed(result, name, whole.against)
            if not (check and result.origin == "brought" and name in self.plan.variants):
                continue
            plan = self.plan.of(name)
            for stage, wanted in STAGES.items():
                names = planned(plan, wanted)[name]
                if names and check in (*names, *plan.probes):
                    about = {"commit": commit, "variant": name, "check": check, "failed": check}
                    trial = CommitTrial(
                        verdict="fail", reason=result.reason, folder=folder, **about
                    )
                    self.outcome.table += [trial] if trial not in self.outcome.table else []
                    return Question(name, stage, check, WRONG_ANSWERS)
        self.stored = None
        return None

    def attempt(self, commit: str, asked: Question, part: Part | None = None) -> CommitTrial:
        """The good end's folder is always resumed, to see that the server is still the same."""
        table, spent, earlier = self.outcome.table, self.budget.spent, None
        hunks = part.hunks if part else None
        for trial in table:
            is_same = (trial.commit, trial.variant, trial.hunks) == (commit, asked.variant, hunks)
            if is_same and trial.check in (asked.stage, asked.check):
                earlier = trial
        if earlier and commit != self.outcome.good:
            return earlier
        if self.budget.is_spent and asked.stage != NO_LAUNCH:
            raise SpentError
        only = f", with {len(part.hunks)} of its hunks" if part else ""
        terminal.line(f"trying {short(commit)}{only}: {asked.variant}, {asked.check}", stderr=True)
        folder = self._folder(commit, asked, hunks)
        about = {"commit": commit, "variant": asked.variant, "check": asked.check}
        trial = CommitTrial(verdict="error", reason="", folder=str(folder), hunks=hunks, **about)
        try:
            run = self._run(commit, asked, part, folder)
        except InputError as error:
            trial.reason = error.problems[0].message
        else:
            self._judge(trial, run, asked)
        trial.launched = self.budget.spent > spent or bool(earlier and earlier.launched)
        if earlier:
            table[table.index(earlier)] = trial
        else:
            table.append(trial)
        self.save()
        return trial

    def _judge(self, trial: CommitTrial, run: Run, asked: Question) -> None:
        result = self.budget.execute(run)
        failed = _quickest_failed(result, asked.variant, run.manifest.against)
        trial.verdict, trial.reason = result.verdict, result.reason
        parts = [part for _, _, part in result.parts()]
        if asked.stage != NO_LAUNCH:
            trial.failed = failed
            _note_symptom(trial, result.crash, asked.symptom)
        elif not failed:  # by themselves they are no pass of the variant's
            trial.verdict = "pass" if {part.verdict for part in parts} == {"pass"} else "error"
            trial.reason = " ".join(part.reason for part in parts)

    def _folder(self, commit: str, asked: Question, hunks: list[str] | None = None) -> Path:
        name = short(commit) + ("" if hunks is None else f"-{files.digest_of(hunks)[:8]}")
        return self.file.parent / f"{asked.variant}-{asked.stage.split()[0]}" / name

    def _run(self, commit: str, asked: Question, part: Part | None, folder: Path) -> Run:
        """The variant is its own baseline: only the good end is there to compare with."""
        name, check, plan = asked.variant, asked.check, self.plan.of(asked.variant)
        variant, names = plan.variants[name], planned(plan, STAGES[asked.stage])[name]
        if check in plan.probes:
            plan, names = replace(plan, probes=[check]), [n for n in names if n not in plan.evals]
        names = [check] if check in names else names
        if asked.stage != NO_LAUNCH:
            variant = replace(variant, regressions=())
            names = planned(plan, lambda step: step.supporting)[name] + names
        suite = replace(plan.suite, variants={name: variant}, baseline=name, of_variants={})
        evals = {key: one for key, one in plan.evals.items() if key in names}
        good, end = None, self.outcome.good
        if commit != end and asked.stage != NO_LAUNCH:
            good = self.stored.against if self.stored else RunFolder(self._folder(end, asked))
        engine = None if is_uncommitted(commit) else commit
        plan = replace(plan, suite=suite, variants={name: variant}, evals=evals)
        plan = plan.asking(out=folder, resume=True, fast=True, engine=engine, against=end)
        build = part.build() if part else self.build(commit)
        plan = on_build(plan, build, good, start=(part and part.start) or build)
        run = Run(plan, {name: names}, for_comparison=not good)
        run.manifest.only_the_change = True
        return run

    def save(self) -> None:
        self.outcome.launches = sum(trial.launched for trial in self.outcome.table)
        files.write_atomic(self.file, self.outcome.model_dump_json(indent=1))
