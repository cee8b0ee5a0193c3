"""Finds the first commit of SGLang at which a variant fails against the good end, and its hunk."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from graphgate.common.git import Repository
from graphgate.engine import builds
from graphgate.errors import InputError, Place, Problem, suggest
from graphgate.plan.request import Request
from graphgate.preflight import preflight
from graphgate.runner.manifest import settings_of
from graphgate.steps import planned
from graphgate.store import jsonfiles
from graphgate.tools import failures
from graphgate.tools.bisect.in_commit import HunkSearch
from graphgate.tools.bisect.launches import (
    NO_LAUNCH,
    STAGES,
    Launches,
    Question,
    SpentError,
    is_uncommitted,
)
from graphgate.tools.bisect.records import Bisection, CommitTrial
from graphgate.tools.trials import Budget

_THE_CHECKOUT = "."  # as the bad end: with its uncommitted edits


def bisect(request: Request, good: str, bad: str, launches: int) -> Bisection:
    repository = builds.checkout(Path(request.repo) if request.repo else None)
    if not repository:
        raise InputError(Problem("this is no SGLang checkout", fix="name one with --repo"))
    start, end = (
        _commit(repository, good),
        _commit(repository, "HEAD" if bad == _THE_CHECKOUT else bad),
    )
    edits = builds.edits_in(repository) if bad == _THE_CHECKOUT else None
    if (start == end and not edits) or repository.attempt("merge-base", start, end) != start:
        raise InputError(Problem(f"{good} does not come before {bad}", fix="check the two ends"))
    request = replace(request, engine=None if edits else end, repo=repository.top)
    plan = preflight(request, with_gates=False)
    settings = hashlib.sha256(settings_of(plan).model_dump_json().encode()).hexdigest()
    outcome = Bisection(good=start, bad=f"{end}+{edits}" if edits else end, settings=settings)
    file = Path(request.out or "", "bisect.json")
    if file.exists():
        outcome.table = _earlier_trials(file, outcome, request.resume)
    trials = Launches(plan, repository, outcome, Budget(launches), file)
    trials.stored = failures.recall(plan, trials.build(start))
    trials.save()  # so that it can be resumed from its first launch on
    try:
        _Search(trials, repository, outcome).run()
    except SpentError:
        outcome.reason = "the launch budget ran out; --resume goes on from here"
    trials.save()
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
    trials: Launches
    repository: Repository
    outcome: Bisection

    def run(self) -> None:
        outcome = self.outcome
        outcome.suspects = self._commits()
        if not outcome.suspects:
            outcome.reason = "no commit between the two ends changes SGLang's Python package"
            return
        asked = self.trials.stored_question(outcome.suspects[-1]) or self._telling_check()
        if not asked:
            return
        skipped = self._not_comparable(asked)
        while commit := next_commit(outcome.suspects, skipped):
            verdict, after = (
                self.trials.attempt(commit, asked).verdict,
                outcome.suspects.index(commit) + 1,
            )
            if verdict == "fail":
                del outcome.suspects[after:]
            elif verdict == "pass":
                del outcome.suspects[:after]
            else:
                skipped.add(commit)
        if len(outcome.suspects) > 1:
            outcome.reason = "commits that give no verdict hide which of these is the first to fail"
        else:
            self._conclude(outcome.suspects[0], asked)

    def _conclude(self, commit: str, asked: Question) -> None:
        outcome, plan = self.outcome, self.trials.plan
        outcome.conclusive, outcome.reason = True, self.trials.attempt(commit, asked).reason
        parent = commit.partition("+")[0]
        if not is_uncommitted(commit):
            outcome.commit, parent = commit, _commit(self.repository, f"{commit}^")
            outcome.subject = self.repository.read("log", "-1", "--format=%s", commit)
        evals = [asked.check] if asked.check in plan.of(asked.variant).evals else []
        again = replace(plan.request, evals=evals, engine=outcome.commit, against=outcome.good)
        outcome.repeat = again.invocation(plan.suite).repeat([asked.variant])
        HunkSearch(self.trials, asked, commit, parent).run()

    def _commits(self) -> list[str]:
        """Along the first parents, without those that leave the package as it was."""
        bad, commits = self.outcome.bad, []
        span = f"{self.outcome.good}..{bad.partition('+')[0]}"
        for commit in self.repository.read("rev-list", "--first-parent", "--reverse", span).split():
            trees = {builds.tree_of(self.repository, ref) for ref in (commit, f"{commit}^")}
            if len(trees) > 1:
                commits.append(commit)
        return [*commits, bad] if is_uncommitted(bad) else commits

    def _not_comparable(self, asked: Question) -> set[str]:
        """The good end may be on a branch that was merged, and earlier commits lack its changes.

        They can be compared with it only if the commit from which it branched passes.
        """
        good, suspects, bad = self.outcome.good, self.outcome.suspects, self.outcome.bad
        later = self.repository.read(
            "rev-list", "--ancestry-path", f"{good}..{bad.partition('+')[0]}"
        )
        earlier = set(suspects) - {*later.split(), bad}
        fork = self.repository.attempt("merge-base", good, suspects[0])
        if earlier and fork and self.trials.attempt(fork, asked).verdict == "pass":
            return set()
        return earlier

    def _telling_check(self) -> Question | None:
        """The first variant, stage and check that tell the ends apart."""
        doubts, whole = [], self.trials.plan
        # Later variants go first, as they mostly run the baseline's code as well as their own.
        variants = list(filter(whole.is_overlaid, reversed(whole.variants.values())))
        for stage, wanted in STAGES.items():
            for variant in variants:
                name, plan = variant.name, whole.of(variant.name)
                has_tests = plan.runs_installed_sglang and variant.regressions
                if not (has_tests if stage == NO_LAUNCH else planned(plan, wanted)[name]):
                    continue
                asked = Question(name, stage, stage)
                trial, end = self.trials.attempt(self.outcome.good, asked), "good"
                if trial.verdict == "pass":
                    trial, end = self.trials.attempt(self.outcome.suspects[-1], asked), "bad"
                    if trial.verdict == "fail":
                        return Question(name, stage, trial.failed or stage, trial.symptom)
                if trial.verdict != "pass":
                    doubts.append(f"at the {end} end, {trial.reason}")
        self.outcome.reason = doubts[0] if doubts else "no variant fails at the bad end"
        self.outcome.suspects = []
        return None
