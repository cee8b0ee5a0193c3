"""Halves the commits between the two ends, until the first one that fails is left."""

from dataclasses import replace

from graphgate.tools.bisect import commits
from graphgate.tools.bisect.criteria import STAGES, Criterion
from graphgate.tools.bisect.in_commit import HunkSearch
from graphgate.tools.bisect.launches import Launches


class CommitSearch:
    """Writes what it finds into the launches' `outcome` as it goes, as the budget may run out."""

    def __init__(self, launches: Launches) -> None:
        self._launches = launches
        self._repository = launches.repository
        self._outcome = launches.outcome

    def run(self) -> None:
        """Find the first commit to fail, and then its hunks. Raises BudgetSpentError."""
        outcome = self._outcome
        outcome.suspects = commits.between(self._repository, outcome.good, outcome.bad)
        if not outcome.suspects:
            outcome.reason = "no commit between the two ends changes SGLang's Python package"
            return
        criterion = self._launches.criterion_of_stored_run(outcome.suspects[-1])
        if not criterion:
            criterion = self._find_criterion()
        if not criterion:
            outcome.suspects = []
            return
        self._narrow_down(criterion)
        if len(outcome.suspects) > 1:
            outcome.reason = "commits that give no verdict hide which of these is the first to fail"
            return
        (commit,) = outcome.suspects
        self._conclude(commit, criterion)
        HunkSearch(self._launches, criterion, commit).run()

    def _find_criterion(self) -> Criterion | None:
        """Find the first stage, variant and check that tell the ends apart, or say why none do."""
        plan = self._launches.plan
        # Later variants go first, as they mostly run the baseline's code as well as their own.
        names = [name for name in reversed(plan.variants) if plan.is_overlaid(plan.variants[name])]
        doubts = []
        for stage in STAGES:
            for name in names:
                if not stage.has_work(plan.of(name), name):
                    continue
                whole_stage = Criterion(name, stage, stage.name)
                good = self._launches.attempt(self._outcome.good, whole_stage)
                if good.verdict != "pass":
                    doubts.append(f"at the good end, {good.reason}")
                    continue
                bad = self._launches.attempt(self._outcome.suspects[-1], whole_stage)
                if bad.verdict == "fail":
                    return Criterion(name, stage, bad.failed or stage.name, bad.symptom)
                if bad.verdict != "pass":
                    doubts.append(f"at the bad end, {bad.reason}")
        self._outcome.reason = doubts[0] if doubts else "no variant fails at the bad end"
        return None

    def _narrow_down(self, criterion: Criterion) -> None:
        """Try suspects until one is left, or only those that give no verdict hide it."""
        suspects = self._outcome.suspects
        skipped = self._not_comparable(criterion)
        while commit := commits.next_to_try(suspects, skipped):
            verdict = self._launches.attempt(commit, criterion).verdict
            after = suspects.index(commit) + 1
            if verdict == "fail":
                del suspects[after:]
            elif verdict == "pass":
                del suspects[:after]
            else:
                skipped.add(commit)

    def _not_comparable(self, criterion: Criterion) -> set[str]:
        """Return the suspects that can't be compared with the good end.

        The good end may be on a branch that was merged, and earlier commits lack its changes.
        They can be compared with it only if the commit from which it branched passes.
        """
        outcome = self._outcome
        later = commits.descendants(self._repository, outcome.good, outcome.bad)
        earlier = set(outcome.suspects) - later
        if not earlier:
            return set()
        fork = self._repository.attempt("merge-base", outcome.good, outcome.suspects[0])
        if fork and self._launches.attempt(fork, criterion).verdict == "pass":
            return set()
        return earlier

    def _conclude(self, commit: str, criterion: Criterion) -> None:
        """Record the first commit to fail, with a command that shows its fail."""
        outcome = self._outcome
        plan = self._launches.plan
        outcome.reason = self._launches.attempt(commit, criterion).reason
        outcome.conclusive = True
        if not commits.is_uncommitted(commit):
            outcome.commit = commit
            outcome.subject = self._repository.read("log", "-1", "--format=%s", commit)
        evals = []
        if criterion.check in plan.of(criterion.variant).evals:
            evals.append(criterion.check)
        again = replace(plan.request, evals=evals, engine=outcome.commit, against=outcome.good)
        outcome.repeat = again.invocation(plan.suite).repeat([criterion.variant])
